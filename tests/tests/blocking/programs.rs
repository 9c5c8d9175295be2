//! Programs that take a lock and end without awaiting a release or a close, as people write them.

use std::cell::OnceCell;
use std::future::pending;
use std::process::{self, ExitCode, Termination};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;
use std::{env, io, thread};

use tokio::runtime::{Builder, Runtime};
use zk_client::{Client, Config, CreateMode, Wait};
use zk_recipes::{Guard, Mutex, Result};
use zk_smol::Smol;
use zk_tokio::Tokio;

/// The environment variable that names the program to run.
pub(crate) const VARIABLE: &str = "ZK_TEST_PROGRAM";
pub(crate) const LOCK: &str = "/lock";
/// An ephemeral node that no guard owns, so it shows whether the session lives.
pub(crate) const SESSION_MARKER: &str = "/session";

pub(crate) struct Program {
    pub(crate) name: &'static str,
    pub(crate) exit_code: i32,
    main: fn() -> Result<()>,
}

macro_rules! programs {
    ($($name:ident $(exits with $code:literal)?),* $(,)?) => {
        &[$(Program { name: stringify!($name), exit_code: 0 $(+ $code)?, main: $name }),*]
    };
}

/// These drop their last handle, which closes the session.
pub(crate) const CLOSING: &[Program] = programs![
    smol_falls_off_the_end,
    smol_returns_early exits with 1,
    smol_panics exits with 101,
    smol_drops_the_client_first,
    smol_works_on_a_thread,
    smol_drops_all_and_calls_exit exits with 3,
    smol_client_is_thread_local,
    smol_block_on,
    smol_executor_is_dropped,
    tokio_falls_off_the_end,
    tokio_returns_early exits with 1,
    tokio_panics exits with 101,
    tokio_drops_the_client_first,
    tokio_drops_the_runtime_first,
    tokio_shuts_down_in_the_background,
    tokio_runtime_is_static,
    tokio_current_thread_blocks_on_each_step,
    tokio_main,
    tokio_main_on_one_thread,
    tokio_main_leaves_the_guard_in_a_task,
    tokio_main_connects_in_a_task,
    tokio_main_abandons_many_reads,
];

/// These drop the guard, but a handle lives on.
pub(crate) const KEEPING_A_HANDLE: &[Program] = programs![
    smol_client_is_static,
    smol_leaves_a_handle_in_a_task,
    tokio_main_client_is_static,
    tokio_main_static_client_abandons_many_reads
];

/// Each of these has a test of its own.
const OTHERS: &[Program] = programs![
    smol_detaches,
    tokio_main_detaches,
    smol_waits_for_input,
    tokio_main_waits_for_input,
    tokio_main_returns_in_doubt,
    tokio_keeps_the_guard_beyond_the_runtime,
    tokio_main_on_one_thread_calls_exit exits with 3,
    tokio_main_on_one_thread_joins_a_thread,
];

pub(crate) fn run(name: &str) -> ExitCode {
    let mut all = CLOSING.iter().chain(KEEPING_A_HANDLE).chain(OTHERS);
    (all.find(|program| program.name == name).unwrap().main)().report()
}

fn smol_falls_off_the_end() -> Result<()> {
    let client = zk_smol::connect(config()).wait()?;
    let _guard = lock(&client).wait()?;
    Ok(())
}

fn smol_returns_early() -> Result<()> {
    let client = zk_smol::connect(config()).wait()?;
    let guard = lock(&client).wait()?;
    client.get_data("/missing").wait()?;
    guard.release().wait()
}

fn smol_panics() -> Result<()> {
    let client = zk_smol::connect(config()).wait()?;
    let _guard = lock(&client).wait()?;
    panic!("the work failed");
}

fn smol_drops_the_client_first() -> Result<()> {
    let client = zk_smol::connect(config()).wait()?;
    let _guard = lock(&client).wait()?;
    drop(client);
    Ok(())
}

fn smol_works_on_a_thread() -> Result<()> {
    thread::spawn(smol_falls_off_the_end).join().unwrap()
}

fn smol_drops_all_and_calls_exit() -> Result<()> {
    smol_falls_off_the_end()?;
    process::exit(3)
}

fn smol_client_is_thread_local() -> Result<()> {
    thread_local!(static OWN: OnceCell<Client> = const { OnceCell::new() });
    OWN.with(|own| {
        let client = zk_smol::connect(config()).wait()?;
        lock(own.get_or_init(|| client)).wait().map(drop)
    })
}

fn smol_block_on() -> Result<()> {
    smol::block_on(async {
        let client = zk_smol::connect(config()).await?;
        let _guard = lock(&client).await?;
        Ok(())
    })
}

fn smol_executor_is_dropped() -> Result<()> {
    let executor = Arc::new(smol::Executor::new());
    smol::block_on(executor.run(async {
        let client = Client::connect(Smol::from(&executor), config()).await?;
        let _guard = lock(&client).await?;
        Ok(())
    }))
}

fn tokio_falls_off_the_end() -> Result<()> {
    let runtime = Runtime::new().unwrap();
    let client = connect_on(&runtime)?;
    let _guard = lock(&client).wait()?;
    Ok(())
}

fn tokio_returns_early() -> Result<()> {
    let runtime = Runtime::new().unwrap();
    let client = connect_on(&runtime)?;
    let guard = lock(&client).wait()?;
    client.get_data("/missing").wait()?;
    guard.release().wait()
}

fn tokio_panics() -> Result<()> {
    let runtime = Runtime::new().unwrap();
    let client = connect_on(&runtime)?;
    let _guard = lock(&client).wait()?;
    panic!("the work failed");
}

fn tokio_drops_the_client_first() -> Result<()> {
    let runtime = Runtime::new().unwrap();
    let client = connect_on(&runtime)?;
    let _guard = lock(&client).wait()?;
    drop(client);
    Ok(())
}

fn tokio_drops_the_runtime_first() -> Result<()> {
    let runtime = Runtime::new().unwrap();
    let client = connect_on(&runtime)?;
    let _guard = lock(&client).wait()?;
    drop(runtime);
    Ok(())
}

fn tokio_shuts_down_in_the_background() -> Result<()> {
    let runtime = Runtime::new().unwrap();
    drop(lock(&connect_on(&runtime)?).wait()?);
    runtime.shutdown_background();
    Ok(())
}

fn tokio_runtime_is_static() -> Result<()> {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    let client = connect_on(&RUNTIME)?;
    let _guard = lock(&client).wait()?;
    Ok(())
}

fn tokio_current_thread_blocks_on_each_step() -> Result<()> {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let client = runtime.block_on(zk_tokio::connect(config()))?;
    let _guard = runtime.block_on(lock(&client))?;
    Ok(())
}

#[tokio::main]
async fn tokio_main() -> Result<()> {
    let client = zk_tokio::connect(config()).await?;
    let _guard = lock(&client).await?;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn tokio_main_on_one_thread() -> Result<()> {
    let client = zk_tokio::connect(config()).await?;
    let _guard = lock(&client).await?;
    Ok(())
}

#[tokio::main]
async fn tokio_main_leaves_the_guard_in_a_task() -> Result<()> {
    let client = zk_tokio::connect(config()).await?;
    let guard = lock(&client).await?;
    tokio::spawn(async move { guard.in_doubt().await });
    Ok(())
}

/// The main thread never touches the client.
#[tokio::main]
async fn tokio_main_connects_in_a_task() -> Result<()> {
    let (locked, has_locked) = smol::channel::bounded(1);
    tokio::spawn(async move {
        let guard = lock(&zk_tokio::connect(config()).await.unwrap()).await.unwrap();
        locked.send(()).await.unwrap();
        guard.in_doubt().await
    });
    has_locked.recv().await.unwrap();
    Ok(())
}

/// More reads wait than the client sends at once, so the release and the close are behind them.
#[tokio::main(flavor = "current_thread")]
async fn tokio_main_abandons_many_reads() -> Result<()> {
    let client = zk_tokio::connect(config()).await?;
    let _guard = lock(&client).await?;
    (0..2000).for_each(|_| drop(client.get_data("/")));
    Ok(())
}

static CLIENT: OnceLock<Client> = OnceLock::new();

fn smol_client_is_static() -> Result<()> {
    let client = zk_smol::connect(config()).wait()?;
    let _guard = lock(CLIENT.get_or_init(|| client)).wait()?;
    Ok(())
}

fn smol_leaves_a_handle_in_a_task() -> Result<()> {
    smol::block_on(async {
        let client = zk_smol::connect(config()).await?;
        let _guard = lock(&client).await?;
        let background = async move {
            let _client = client;
            pending::<()>().await;
        };
        smol::spawn(background).detach();
        Ok(())
    })
}

#[tokio::main(flavor = "current_thread")]
async fn tokio_main_client_is_static() -> Result<()> {
    let client = zk_tokio::connect(config()).await?;
    let _guard = lock(CLIENT.get_or_init(|| client)).await?;
    Ok(())
}

/// No close releases the lock here, so the release behind the reads has to be sent.
#[tokio::main(flavor = "current_thread")]
async fn tokio_main_static_client_abandons_many_reads() -> Result<()> {
    let client = zk_tokio::connect(config()).await?;
    let client = CLIENT.get_or_init(|| client);
    let _guard = lock(client).await?;
    (0..2000).for_each(|_| drop(client.get_data("/")));
    Ok(())
}

fn smol_detaches() -> Result<()> {
    let client = zk_smol::connect(config()).wait()?;
    client.create_with(SESSION_MARKER, "", CreateMode::Ephemeral).wait()?;
    client.detach().wait()?;
    Ok(())
}

/// The runtime shuts down before the detach has finished.
#[tokio::main(flavor = "current_thread")]
async fn tokio_main_detaches() -> Result<()> {
    let client = zk_tokio::connect(config()).await?;
    client.create_with(SESSION_MARKER, "", CreateMode::Ephemeral).await?;
    drop((client.set_data("/", "last words"), client.detach()));
    Ok(())
}

fn smol_waits_for_input() -> Result<()> {
    let client = zk_smol::connect(config().close_timeout(Duration::from_millis(200))).wait()?;
    let _guard = lock(&client).wait()?;
    wait_for_end_of_input();
    Ok(())
}

#[tokio::main]
async fn tokio_main_waits_for_input() -> Result<()> {
    let client = zk_tokio::connect(config().close_timeout(Duration::from_millis(200))).await?;
    let _guard = lock(&client).await?;
    wait_for_end_of_input();
    Ok(())
}

/// The other client is still connected then, and its close goes unanswered.
#[tokio::main]
async fn tokio_main_returns_in_doubt() -> Result<()> {
    let _other = zk_tokio::connect(config()).await?;
    let client = zk_tokio::connect(config().session_timeout(Duration::from_secs(8))).await?;
    lock(&client).await?.in_doubt().await;
    println!("in doubt");
    Ok(())
}

fn tokio_keeps_the_guard_beyond_the_runtime() -> Result<()> {
    let runtime = Runtime::new().unwrap();
    let guard = lock(&connect_on(&runtime)?).wait()?;
    drop(runtime);
    println!("{:?}", guard.state());
    wait_for_end_of_input();
    Ok(())
}

/// The driver's only thread is the one that exits.
#[tokio::main(flavor = "current_thread")]
async fn tokio_main_on_one_thread_calls_exit() -> Result<()> {
    drop(lock(&zk_tokio::connect(config()).await?).await?);
    process::exit(3)
}

/// The driver's only thread waits for the end of the one that drops the last handle.
#[tokio::main(flavor = "current_thread")]
async fn tokio_main_on_one_thread_joins_a_thread() -> Result<()> {
    let guard = lock(&zk_tokio::connect(config()).await?).await?;
    thread::spawn(|| drop(guard)).join().unwrap();
    Ok(())
}

/// Closing may take longer than any test waits, so a program that waited in vain would fail its test.
fn config() -> Config {
    let config = Config::new(env::var("ZK_HOSTS").unwrap());
    config.session_timeout(Duration::from_secs(3600)).close_timeout(Duration::from_secs(3600))
}

fn connect_on(runtime: &Runtime) -> Result<Client> {
    Ok(Client::connect(Tokio::from(runtime.handle().clone()), config()).wait()?)
}

async fn lock(client: &Client) -> Result<Guard> {
    client.create_with(SESSION_MARKER, "", CreateMode::Ephemeral).await?;
    let guard = Mutex::new(client, LOCK).lock().await?;
    println!("locked");
    Ok(guard)
}

fn wait_for_end_of_input() {
    io::read_to_string(io::stdin()).unwrap();
}
