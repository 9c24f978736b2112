//! Prints the JSON Schema of the properties. `make schema` writes it to `template/properties.schema.json`.

fn main() {
    println!("{:#}", bucket_deployer::schema());
}
