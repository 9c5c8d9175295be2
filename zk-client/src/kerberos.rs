//! SASL's GSSAPI mechanism (RFC 4752), without a security layer.

use std::fmt;

use libgssapi::{
    context::{ClientCtx, CtxFlags, SecurityContext},
    credential::{Cred, CredUsage},
    error::Error as GssError,
    name::Name,
    oid::{
        GSS_MECH_KRB5, GSS_NT_EXPORT_NAME, GSS_NT_HOSTBASED_SERVICE, GSS_NT_KRB5_PRINCIPAL, OidSet,
    },
};
use zk_proto::sasl::{Exchange, Failure, Mechanism, Step};

/// Logs in with Kerberos, through the system's GSSAPI library. Needs the `kerberos` feature.
///
/// Credentials are acquired afresh for each connection, on a blocking thread. They come from the
/// ticket cache that `kinit` fills or, with `KRB5_CLIENT_KTNAME` set, from that keytab. The server
/// must prove its identity too. Nothing after the login is protected, so use TLS as well.
///
/// ```
/// use zk_client::{Config, Kerberos};
///
/// let config = Config::new("zk1.example.com").sasl(Kerberos::new().principal("app@EXAMPLE.COM"));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Kerberos {
    principal: Option<String>,
    password: Option<String>,
    server: Server,
    server_realm: Option<String>,
    keeps_host: bool,
}

impl Kerberos {
    /// Logs in as the default principal, to the service `zookeeper` on each server's host.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gets its tickets with a password, and needs neither a ticket cache nor a keytab.
    pub fn with_password(principal: impl Into<String>, password: impl Into<String>) -> Self {
        Self { password: Some(password.into()), ..Self::new().principal(principal) }
    }

    /// Picks a principal from the ticket caches or the keytab, in place of the default one.
    pub fn principal(mut self, principal: impl Into<String>) -> Self {
        self.principal = Some(principal.into());
        self
    }

    /// The first part of the servers' principals, if it is not `zookeeper`. The host is the one in
    /// the connect string, which `krb5.conf` may canonicalize and maps to a realm.
    pub fn service(mut self, service: impl Into<String>) -> Self {
        self.server = Server::OnEachHost(service.into());
        self
    }

    /// The one principal of all servers, such as `zookeeper/zk.example.com@EXAMPLE.COM`, whatever
    /// host they are reached by. It replaces [`service`](Self::service).
    pub fn server_principal(mut self, principal: impl Into<String>) -> Self {
        self.server = Server::Principal(principal.into());
        self
    }

    /// The servers' realm, in place of the one to which `krb5.conf` maps their hosts.
    pub fn server_realm(mut self, realm: impl Into<String>) -> Self {
        self.server_realm = Some(realm.into());
        self
    }

    /// Whether `krb5.conf` may canonicalize a server's host; on by default. When it is off, the host
    /// is exactly the connect string's, and the realm is by default the client's own.
    pub fn canonicalize_host(mut self, on: bool) -> Self {
        self.keeps_host = !on;
        self
    }

    fn credentials(&self) -> Result<Cred, GssError> {
        let name = self.principal.as_deref().map(principal_name).transpose()?;
        let mechanisms = OidSet::singleton(GSS_MECH_KRB5)?;
        let (name, usage, mechanisms) = (name.as_ref(), CredUsage::Initiate, Some(&mechanisms));
        match &self.password {
            Some(password) => Cred::acquire_with_password(name, password, None, usage, mechanisms),
            None => Cred::acquire(name, None, usage, mechanisms),
        }
    }

    fn open(&self, host: &str) -> Result<(ClientCtx, Vec<u8>), Failure> {
        let credentials = self.credentials().map_err(|error| match self.password {
            // Repeating a refused password would get the account locked.
            Some(_) if REFUSALS.contains(&error.minor.cast_signed()) => {
                Failure::Rejected(explain("the KDC refused the principal or password", error))
            }
            Some(_) => Failure::Unavailable(explain("cannot log in to Kerberos", error)),
            None => Failure::Unavailable(explain(
                "no Kerberos ticket (run kinit, or name a keytab in KRB5_CLIENT_KTNAME)",
                error,
            )),
        })?;
        let label = match &self.server {
            Server::Principal(principal) => principal.clone(),
            Server::OnEachHost(service) => format!("{service}/{host}"),
        };
        let lack = format!("no Kerberos ticket for {}", label.escape_debug());
        let no_ticket = |error| Failure::Unavailable(explain(&lack, error));
        let flags = CtxFlags::GSS_C_MUTUAL_FLAG | CtxFlags::GSS_C_INTEG_FLAG;
        let target = self.target(host, &credentials).map_err(no_ticket)?;
        let mut context = ClientCtx::new(Some(credentials), target, flags, Some(GSS_MECH_KRB5));
        let token = advance(&mut context, None).map_err(no_ticket)?;
        Ok((context, token))
    }

    fn target(&self, host: &str, credentials: &Cred) -> Result<Name, GssError> {
        let on_host = |service| {
            Name::new(format!("{service}@{host}").as_bytes(), Some(GSS_NT_HOSTBASED_SERVICE))
        };
        principal_name(&match (&self.server, &self.server_realm) {
            (Server::Principal(name), Some(realm)) if !name.contains('@') => {
                format!("{name}@{realm}")
            }
            (Server::Principal(name), _) => name.clone(),
            (Server::OnEachHost(service), Some(realm)) if self.keeps_host => {
                format!("{service}/{host}@{realm}")
            }
            (Server::OnEachHost(service), None) if self.keeps_host => {
                format!("{service}/{host}@{}", split_realm(&credentials.name()?)?.1)
            }
            (Server::OnEachHost(service), Some(realm)) => {
                let canonical = on_host(service)?.canonicalize(Some(GSS_MECH_KRB5))?;
                // Only the exported form is sure to be a principal, and not `service@host`.
                let principal = Name::new(&canonical.export()?, Some(GSS_NT_EXPORT_NAME))?;
                format!("{}@{realm}", split_realm(&principal)?.0)
            }
            (Server::OnEachHost(service), None) => return on_host(service),
        })
    }
}

impl Mechanism for Kerberos {
    fn start(&self, host: &str, _entropy: u128) -> Result<(Box<dyn Exchange>, Vec<u8>), Failure> {
        let (context, token) = self.open(host)?;
        Ok((Box::new(Login { context, chosen: false }), token))
    }
}

impl fmt::Debug for Kerberos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Kerberos"))
            .field("principal", &self.principal)
            .field("server", &self.server)
            .field("server_realm", &self.server_realm)
            .finish_non_exhaustive()
    }
}

#[derive(Clone, Debug)]
enum Server {
    OnEachHost(String),
    Principal(String),
}

impl Default for Server {
    fn default() -> Self {
        Self::OnEachHost("zookeeper".into())
    }
}

/// The libraries number the errors of RFC 4120, section 7.5.9, from here.
const KRB5_ERRORS: i32 = -1_765_328_384;
/// Unknown client, revoked client, expired password, and a wrong password with and without
/// pre-authentication.
const REFUSALS: [i32; 5] =
    [KRB5_ERRORS + 6, KRB5_ERRORS + 18, KRB5_ERRORS + 23, KRB5_ERRORS + 24, KRB5_ERRORS + 31];

/// A bit in the first of the four bytes of the server's offer, and of the client's choice.
const NO_SECURITY_LAYER: u8 = 1;

/// First the server proves itself, then it offers security layers, then it gives its verdict.
struct Login {
    context: ClientCtx,
    chosen: bool,
}

impl Exchange for Login {
    fn step(&mut self, challenge: Option<&[u8]>) -> Result<Step, Failure> {
        let unproven = |error| {
            Failure::Rejected(explain(
                "the server did not prove its identity (is it set up for Kerberos?)",
                error,
            ))
        };
        match challenge {
            _ if self.chosen => Ok(Step::Unconfirmed),
            None => Err(Failure::Rejected(
                "the server did not accept the Kerberos ticket: it is not set up for Kerberos, \
                 or refused the ticket and would have gone on without it"
                    .into(),
            )),
            Some(_) if !self.context.is_complete() => {
                advance(&mut self.context, challenge).map(Step::Send).map_err(unproven)
            }
            Some(offer) => match *self.context.unwrap(offer).map_err(unproven)? {
                [layers, _, _, _] if layers & NO_SECURITY_LAYER != 0 => {
                    self.chosen = true;
                    let choice = self.context.wrap(false, &[NO_SECURITY_LAYER, 0, 0, 0]);
                    Ok(Step::Send(choice.map_err(unproven)?.to_vec()))
                }
                _ => Err(Failure::Rejected(
                    "the server demands a SASL security layer, which this client lacks".into(),
                )),
            },
        }
    }
}

/// The library's message is escaped, since it may quote a principal, a path or the KDC.
fn explain(failure: &str, error: GssError) -> String {
    format!("{failure}: {:?}", error.to_string())
}

fn principal_name(principal: &str) -> Result<Name, GssError> {
    Name::new(principal.as_bytes(), Some(GSS_NT_KRB5_PRINCIPAL))
}

fn split_realm(principal: &Name) -> Result<(String, String), GssError> {
    let text = String::from_utf8_lossy(&principal.display_name()?).into_owned();
    let (name, realm) = text.rsplit_once('@').unwrap_or((&text, ""));
    Ok((name.into(), realm.into()))
}

/// Gives the next token to send. If GSSAPI produces none, it is empty, since SASL needs a reply.
fn advance(context: &mut ClientCtx, token: Option<&[u8]>) -> Result<Vec<u8>, GssError> {
    Ok(context.step(token, None)?.map(|token| token.to_vec()).unwrap_or_default())
}
