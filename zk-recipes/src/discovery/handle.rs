//! Finding the instances of a service, in the layout of Curator's `ServiceDiscovery`.

use zk_client::{Client, Data, validate_path};

use super::{
    instance::{Instance, ServiceType},
    stamp::now,
};
#[cfg(feature = "tower")]
use crate::roster::Endpoints;
use crate::{
    deadline::like_a_quorum_request,
    ephemeral::Tenure,
    error::{Result, found, require},
    path::child,
    registration::{Presence, Registration},
    retry::Retry,
    retrying::RetryingClient,
    roster::{Roster, RosterWatch},
    tree::{Parents, update_or_create},
    uuid::uuid,
};

/// A directory of services that Curator's `ServiceDiscovery` can share.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_recipes::Result<()> {
/// use zk_recipes::{Discovery, Instance};
///
/// let discovery = Discovery::new(&client, "/services");
/// let instance = Instance::new("search", &discovery.new_id()).at("10.0.0.1", 8080);
/// let me = discovery.register(&instance)?;
/// me.registered().await?;
///
/// let mut billing = discovery.watch("billing")?;
/// for instance in billing.recv().await?.enabled() {
///     println!("{:?}:{:?}", instance.address, instance.port);
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Discovery {
    client: Client,
    base: String,
}

impl Discovery {
    /// The services below `base`. The first registration creates that node.
    pub fn new(client: &Client, base: &str) -> Self {
        Self { client: client.clone(), base: base.to_owned() }
    }

    /// A random UUID, which is what Curator takes as an instance's id.
    pub fn new_id(&self) -> String {
        uuid(&self.client)
    }

    /// Starts to register a [dynamic](ServiceType::Dynamic) instance, for as long as the
    /// registration is kept.
    pub fn register(&self, instance: &Instance) -> Result<ServiceRegistration> {
        let path = self.instance_path(&instance.name, &instance.id)?;
        require(instance.service_type == ServiceType::Dynamic, &path, ONLY_DYNAMIC)?;
        let instance = instance.stamped(now(&self.client));
        let json = instance.to_json(&path)?;
        let node = Registration::start(&self.client, &path, json, Parents::Container);
        let Instance { name, id, registration_time, .. } = instance;
        Ok(ServiceRegistration { node, name, id, registration_time })
    }

    /// Writes a [static](ServiceType::Static) or [permanent](ServiceType::Permanent) instance,
    /// which stays until it is [removed](Self::remove).
    pub async fn store(&self, instance: &Instance) -> Result<()> {
        let path = self.instance_path(&instance.name, &instance.id)?;
        let outlives_session =
            matches!(instance.service_type, ServiceType::Static | ServiceType::Permanent);
        require(outlives_session, &path, "only a static or permanent instance can be stored")?;
        let json = instance.stamped(now(&self.client)).to_json(&path)?;
        let write = || {
            update_or_create(&self.client, &path, |old| {
                let is_free = old.is_none_or(|old| old.stat.ephemeral_owner.is_none());
                require(is_free, &path, "a dynamic instance has this id").map(|()| &json)
            })
        };
        let written = async { Ok(Retry::default().idempotent(&self.client, write).await?) };
        like_a_quorum_request(&self.client, &path, written).await.map(drop)
    }

    /// Removes an instance, if it is there. One that is still registered will come back.
    pub async fn remove(&self, service: &str, id: &str) -> Result<()> {
        let path = self.instance_path(service, id)?;
        let retrying = RetryingClient::new(&self.client);
        let delete = retrying.idempotent(|session| session.delete(&path));
        Ok(found(like_a_quorum_request(&self.client, &path, delete).await).map(drop)?)
    }

    /// The names of the services, sorted. Some may have no instance. Of a name with a slash, only
    /// the first segment is listed, as Curator does.
    pub async fn services(&self) -> Result<Vec<String>> {
        let retrying = RetryingClient::new(&self.client);
        let read = retrying.read_synced(|session| session.get_children(&self.base));
        let names = found(like_a_quorum_request(&self.client, &self.base, read).await)?;
        Ok(names.unwrap_or_default().sorted().into_iter().map(str::to_owned).collect())
    }

    /// Reads the instances of a service.
    pub async fn instances(&self, service: &str) -> Result<Roster<Instance>> {
        Roster::read(&self.client, &self.service_path(service)?, parse).await
    }

    /// Follows the instances of a service.
    pub fn watch(&self, service: &str) -> Result<RosterWatch<Instance>> {
        Ok(RosterWatch::new(&self.client, &self.service_path(service)?, parse))
    }

    /// Follows the [enabled](Instance::enabled) instances of a service as the endpoints of a tower
    /// balancer. `make` is called for each that comes or changes, and gives its service, or `None`
    /// to leave it out.
    #[cfg(feature = "tower")]
    pub fn discover<S: 'static>(
        &self,
        service: &str,
        mut make: impl FnMut(&Instance) -> Option<S> + Send + 'static,
    ) -> Result<Endpoints<S>> {
        Ok(Endpoints::new(self.watch(service)?, move |member| {
            Some(&member.value).filter(|instance| instance.enabled).and_then(&mut make)
        }))
    }

    fn instance_path(&self, service: &str, id: &str) -> zk_client::Result<String> {
        child(&self.service_path(service)?, id)
    }

    /// As for Curator, a name may have several segments, and a slash at either end.
    fn service_path(&self, service: &str) -> zk_client::Result<String> {
        validate_path(&self.base)?;
        let service = service.strip_prefix('/').unwrap_or(service);
        let mut segments = service.strip_suffix('/').unwrap_or(service).split('/');
        segments.try_fold(self.base.clone(), |path, segment| child(&path, segment))
    }
}

impl Roster<Instance> {
    /// The instances that take requests.
    pub fn enabled(&self) -> impl Iterator<Item = &Instance> {
        self.members.values().filter(|instance| instance.enabled)
    }
}

/// A registered instance. Its node is kept as a [`Registration`] is, and holds nothing but JSON.
#[derive(Debug)]
#[must_use = "dropping a registration removes the instance"]
pub struct ServiceRegistration {
    node: Registration,
    name: String,
    id: String,
    registration_time: i64,
}

impl ServiceRegistration {
    /// The node's path.
    pub fn path(&self) -> &str {
        self.node.path()
    }

    /// Whether the node is in place.
    pub fn presence(&self) -> Presence {
        self.node.presence()
    }

    /// See [`Registration::changed_from`].
    pub async fn changed_from(&self, seen: &Presence) -> Presence {
        self.node.changed_from(seen).await
    }

    /// See [`Registration::registered`].
    pub async fn registered(&self) -> Result<()> {
        self.node.registered().await
    }

    /// See [`Registration::registered_once_free`].
    pub async fn registered_once_free(&self) -> Result<()> {
        self.node.registered_once_free().await
    }

    /// See [`Registration::tenure`].
    pub async fn tenure(&self) -> Result<Tenure> {
        self.node.tenure().await
    }

    /// Replaces the instance's description, as [`Registration::set_data`] does. Its name, id and
    /// type must stay. If it has no registration time yet, it gets the one that was registered.
    pub async fn update(&self, instance: &Instance) -> Result<()> {
        let is_same = (&instance.name, &instance.id) == (&self.name, &self.id);
        require(is_same, self.path(), "an update cannot change an instance's name or id")?;
        require(instance.service_type == ServiceType::Dynamic, self.path(), ONLY_DYNAMIC)?;
        self.node.set_data(instance.stamped(self.registration_time).to_json(self.path())?).await
    }

    /// Removes the instance, as [`Registration::close`] does.
    pub fn close(self) -> impl Future<Output = Result<()>> + Send {
        self.node.close()
    }
}

const ONLY_DYNAMIC: &str = "only a dynamic instance can be registered";

fn parse(_id: &str, data: &Data) -> Result<Instance, String> {
    Instance::from_json(data).map_err(|error| format!("not a service instance: {error}"))
}
