#[tokio::main]
async fn main() -> Result<(), lambda_runtime::Error> {
    iamready_functions::serve(env!("CARGO_BIN_NAME")).await
}
