//! The invariants of everything that hands out a tenure.

use zk_client::{ErrorKind, Op};
use zk_recipes::{Error, Hold, Tenure};
use zk_sim::{
    model::{Change, Ensemble},
    simulation::{Fault, World},
};

use crate::stage::{Notes, actor};

/// Where exclusive holders write their tokens.
const RESOURCE: &str = "/resource";

/// Every tenure that a seed has handed out, with the number of places that it takes.
#[derive(Clone)]
pub(super) struct Holders {
    tenures: Notes<Vec<(Tenure, usize)>>,
    places: usize,
}

impl Holders {
    /// After every step: those who say "held" fit into `places`, their nodes exist, and each who
    /// holds alone has the highest token so far. Only an early expiry excuses them.
    pub(super) async fn check(world: &World, places: usize) -> Self {
        let (_, setup) = actor(world, "setup").await;
        setup.create(RESOURCE, "").await.unwrap();
        setup.close().await.unwrap();

        let holders = Self { tenures: Notes::default(), places };
        let (tenures, dice, mut highest) = (holders.tenures.clone(), world.clone(), 0);
        world.invariant(move |model| {
            let mut taken = 0;
            tenures.get().retain(|(tenure, weight)| {
                let state = tenure.state();
                if state == Hold::Held && !dice.has_struck(Fault::EarlyExpiry) {
                    taken += weight;
                    assert!(taken <= places, "{tenure:?} is a holder too many");
                    assert!(model.tree().get(tenure.path()).is_some(), "{tenure:?} has no node");
                    if *weight == places {
                        assert!(tenure.token() >= highest, "{tenure:?} comes after {highest}");
                        highest = tenure.token();
                    }
                }
                state != Hold::Lost
            });
        });
        holders
    }

    pub(super) fn add_shared(&self, tenure: &Tenure) {
        self.add_permits(tenure, 1);
    }

    pub(super) fn add_permits(&self, tenure: &Tenure, count: usize) {
        self.add(tenure, count);
    }

    pub(super) fn add_exclusive(&self, tenure: &Tenure) {
        self.add(tenure, self.places);
    }

    /// A leader may come upon the same term twice.
    fn add(&self, tenure: &Tenure, weight: usize) {
        let mut tenures = self.tenures.get();
        if tenures
            .iter()
            .all(|(known, _)| (known.path(), known.token()) != (tenure.path(), tenure.token()))
        {
            tenures.push((tenure.clone(), weight));
        }
    }
}

/// Writes the token to the resource without a look at the state, as a paused holder would.
pub(super) async fn write_fenced(world: &World, tenure: &Tenure) {
    let value = [tenure.token().to_be_bytes(), (world.elapsed().as_nanos() as u64).to_be_bytes()];
    let value = value.concat();
    match tenure.multi(&[Op::set_data(RESOURCE, &value)]).await {
        Ok(results) => assert_eq!(results.len(), 1),
        Err(Error::Lost { .. }) => {
            assert!(!world.model(|model| written(model).contains(&value)), "a lost holder wrote");
            world.mark("fenced off");
        }
        Err(error) => assert!(error.client_kind().is_some_and(ErrorKind::is_connection_loss)),
    }
}

/// Holds under every fault, an early expiry too.
pub(super) fn assert_fenced_writes_are_in_order(model: &Ensemble) {
    let values = written(model);
    assert!(!values.is_empty() && values.is_sorted(), "the resource got {values:?}");
}

fn written(model: &Ensemble) -> Vec<Vec<u8>> {
    let changes = model.history().iter().flat_map(|transaction| &transaction.changes);
    let values = changes.filter_map(|change| match change {
        Change::DataSet { path, data } if &**path == RESOURCE => data.as_deref().map(Vec::from),
        _ => None,
    });
    values.collect()
}

/// Holds on for a while, and rides out a doubt.
pub(super) async fn hold_on(world: &World, tenure: &Tenure) {
    let done = async {
        // Only a hold that outlasts a session can overlap with a rival's.
        if world.one_in(4) {
            world.sleep(world.session_timeout() * 3 / 2).await;
        }
        world.idle().await;
        Hold::Held
    };
    if futures_lite::future::or(tenure.in_doubt(), done).await == Hold::InDoubt {
        world.mark(match tenure.settled().await {
            Hold::Held => "held again",
            _ => "lost",
        });
    }
}
