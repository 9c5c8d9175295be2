//! A service instance, in the JSON of Curator's `ServiceInstance`.

use std::collections::BTreeMap;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, value::MapDeserializer},
};
use serde_json::value::RawValue;

use super::{lenient, payload::RawJson, stamp::Stamp, uri_spec::UriSpec};
use crate::error::require;

/// One instance of a service. Start from [`new`](Self::new) and set fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Instance {
    /// The service's name.
    #[serde(default, deserialize_with = "lenient::text_or_empty")]
    pub name: String,
    /// What tells it from the service's other instances.
    #[serde(default, deserialize_with = "lenient::text_or_empty")]
    pub id: String,
    /// Its host name or IP address.
    #[serde(default, deserialize_with = "lenient::text")]
    pub address: Option<String>,
    /// Its plain port. A number that is no port, such as -1, reads as `None`.
    #[serde(default, deserialize_with = "lenient::port")]
    pub port: Option<u16>,
    /// Its TLS port.
    #[serde(default, deserialize_with = "lenient::port")]
    pub ssl_port: Option<u16>,
    /// Whatever else the application tells. Java readers that expect a class need its name in an
    /// `@class` field.
    pub payload: Option<RawJson>,
    /// When it was registered, in Unix milliseconds. A new instance has
    /// [`TIME_UNSET`](Self::TIME_UNSET), and any other time is stored as it is.
    #[serde(
        default,
        deserialize_with = "lenient::integer_or_zero",
        rename = "registrationTimeUTC"
    )]
    pub registration_time: i64,
    /// How long its node lives.
    #[serde(default)]
    pub service_type: ServiceType,
    /// How to make its [`uri`](Self::uri).
    pub uri_spec: Option<UriSpec>,
    /// Whether it takes requests. It is written only when false, as old readers reject the field.
    #[serde(
        default = "yes",
        deserialize_with = "lenient::boolean",
        skip_serializing_if = "is_yes"
    )]
    pub enabled: bool,
    #[serde(skip)]
    stamp: Stamp,
}

impl Instance {
    /// The [`registration_time`](Self::registration_time) that stands for the moment at which the
    /// instance, or a clone of it, is first registered or stored. It is not 0, so that 0 can be set.
    pub const TIME_UNSET: i64 = -1;

    /// An enabled, dynamic instance. It gets its [time](Self::registered_at) from the client's
    /// runtime when it is first registered or stored.
    pub fn new(service: &str, id: &str) -> Self {
        Self {
            name: service.to_owned(),
            id: id.to_owned(),
            address: None,
            port: None,
            ssl_port: None,
            payload: None,
            registration_time: Self::TIME_UNSET,
            service_type: ServiceType::Dynamic,
            uri_spec: None,
            enabled: true,
            stamp: Stamp::default(),
        }
    }

    /// Sets the address and the plain port.
    #[must_use]
    pub fn at(self, address: &str, port: u16) -> Self {
        Self { address: Some(address.to_owned()), port: Some(port), ..self }
    }

    /// The [`registration_time`](Self::registration_time) if that is set, and otherwise the time
    /// that the instance got when it was first registered or stored, if it has been.
    pub fn registered_at(&self) -> Option<i64> {
        Some(self.registration_time).filter(|time| *time != Self::TIME_UNSET).or(self.stamp.get())
    }

    /// The [`uri_spec`](Self::uri_spec) filled in. `None` if there is none, or if it names a
    /// variable that is unknown or not set.
    pub fn uri(&self) -> Option<String> {
        self.uri_spec.as_ref()?.fill(|name| self.variable(name))
    }

    /// The instance as it is to be stored. If it has no time yet, it has `time` from now on.
    pub(super) fn stamped(&self, time: i64) -> Self {
        let registration_time = self.registered_at().unwrap_or_else(|| self.stamp.get_or_set(time));
        Self { registration_time, ..self.clone() }
    }

    /// `path` is for the error.
    pub(super) fn to_json(&self, path: &str) -> zk_client::Result<String> {
        let payload = self.payload.as_ref().and_then(RawJson::for_java);
        let otherwise = "the payload's `@class` is no name of a Java class, so Curator could read no \
                         instance of this service";
        require(payload.is_some() == self.payload.is_some(), path, otherwise)?;
        let instance = Self { payload, ..self.clone() };
        Ok(serde_json::to_string(&instance).expect("every field has a JSON form"))
    }

    /// As for Curator, a repeated field has its last value, and text after the object is ignored.
    pub(super) fn from_json(json: &[u8]) -> serde_json::Result<Self> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let mut json = serde_json::Deserializer::from_slice(json);
        let fields = BTreeMap::<String, &RawValue>::deserialize(&mut json).map_err(|error| {
            // serde's own message would quote the value.
            if error.is_data() {
                serde::de::Error::custom("it is not a JSON object")
            } else {
                error
            }
        })?;
        Self::deserialize(MapDeserializer::new(fields.into_iter()))
    }

    fn variable(&self, name: &str) -> Option<String> {
        Some(match name {
            "scheme" => if self.ssl_port.is_some() { "https" } else { "http" }.to_owned(),
            "name" => self.name.clone(),
            "id" => self.id.clone(),
            "address" => self.address.clone()?,
            "port" => self.port?.to_string(),
            "ssl-port" => self.ssl_port?.to_string(),
            "registration-time-utc" => self.registered_at()?.to_string(),
            "service-type" => {
                serde_json::to_value(self.service_type).ok()?.as_str()?.to_lowercase()
            }
            "[" => "{".to_owned(),
            "]" => "}".to_owned(),
            _ => return None,
        })
    }
}

/// The times are compared as [`registered_at`](Self::registered_at) gives them, so an instance equals
/// the one that is read back after it was registered.
impl PartialEq for Instance {
    fn eq(&self, other: &Self) -> bool {
        fn compared(instance: &Instance) -> impl PartialEq {
            let Instance {
                name,
                id,
                address,
                port,
                ssl_port,
                payload,
                service_type,
                uri_spec,
                enabled,
                registration_time: _,
                stamp: _,
            } = instance;
            let time = instance.registered_at();
            (name, id, address, port, ssl_port, payload, service_type, uri_spec, enabled, time)
        }
        compared(self) == compared(other)
    }
}

impl Eq for Instance {}

/// How long an instance's node lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ServiceType {
    /// It is ephemeral.
    #[default]
    Dynamic,
    /// It is persistent, and Curator's discovery server removes it when it gets old.
    Static,
    /// It is persistent.
    Permanent,
    /// It is ephemeral and numbered. This crate reads such instances, and writes none.
    DynamicSequential,
}

/// Curator also takes a type by its number, and null for none.
impl<'de> Deserialize<'de> for ServiceType {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        match lenient::text(json)?.as_deref().map(str::trim) {
            None | Some("DYNAMIC" | "0") => Ok(Self::Dynamic),
            Some("STATIC" | "1") => Ok(Self::Static),
            Some("PERMANENT" | "2") => Ok(Self::Permanent),
            Some("DYNAMIC_SEQUENTIAL" | "3") => Ok(Self::DynamicSequential),
            Some(_) => Err(Error::custom("its `serviceType` is unknown")),
        }
    }
}

fn yes() -> bool {
    true
}

fn is_yes(enabled: &bool) -> bool {
    *enabled
}

#[cfg(test)]
mod tests {
    use super::*;

    const FROM_CURATOR: &str = concat!(
        r#"{"name":"svc","id":"a","address":"127.0.0.1","port":8080,"sslPort":null,"#,
        r#""payload":{"@class":"java.util.HashMap","1":["java.lang.Long",5]},"#,
        r#""registrationTimeUTC":1798716982952,"serviceType":"DYNAMIC","uriSpec":{"parts":"#,
        r#"[{"value":"scheme","variable":true},{"value":"://","variable":false}]}}"#,
    );

    fn read(json: &str) -> serde_json::Result<Instance> {
        Instance::from_json(json.as_bytes())
    }

    #[test]
    fn curators_json_is_written_back_to_the_letter() {
        assert_eq!(read(FROM_CURATOR).unwrap().to_json("/").unwrap(), FROM_CURATOR);
    }

    #[test]
    fn json_saved_by_an_editor_reads_the_same() {
        let saved = format!("\u{feff}{}\r\n", FROM_CURATOR.replace("\"port\"", "\r\n\t\"port\""));
        assert_eq!(read(&saved).unwrap(), read(FROM_CURATOR).unwrap());
    }

    #[test]
    fn enabled_is_written_only_when_false() {
        let disabled = Instance { enabled: false, ..read(FROM_CURATOR).unwrap() };
        assert!(disabled.to_json("/").unwrap().ends_with(r#","enabled":false}"#));
        assert_eq!(read(&disabled.to_json("/").unwrap()).unwrap(), disabled);
    }

    #[test]
    fn missing_null_and_unknown_fields_are_accepted() {
        let instance = read(r#"{"id":"a","name":null,"port":80,"sslPort":-1,"zone":1}"#).unwrap();
        let expected = Instance { port: Some(80), registration_time: 0, ..Instance::new("", "a") };
        assert_eq!(instance, expected);
    }

    #[test]
    fn other_json_is_no_instance() {
        for json in ["", "null", "[]", "[1,2]", r#"{"serviceType":"dynamic"}"#] {
            assert!(read(json).is_err(), "{json}");
        }
    }

    #[test]
    fn a_uri_spec_is_filled_in() {
        let mut instance = read(FROM_CURATOR).unwrap();
        instance.uri_spec = UriSpec::new("{scheme}://{address}:{port}/{service-type}/{[}{id}{]}");
        assert_eq!(instance.uri().unwrap(), "http://127.0.0.1:8080/dynamic/{a}");
        instance.port = None;
        assert_eq!(instance.uri(), None);
    }

    #[test]
    fn unpaired_braces_are_no_uri_spec() {
        for template in ["{a", "a}", "{{a}}"] {
            assert_eq!(UriSpec::new(template), None, "{template}");
        }
    }
}
