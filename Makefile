TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
HOST := $(shell rustc -vV | sed -n 's/^host: //p')

.PHONY: build demo test lint bench nh schemas

# Both programs, optimised, in target/release.
build:
	cargo build --locked --release

demo:
	cargo build --locked --bins --examples
	examples/demo/run "$(TARGET_DIR)/debug"

test: nh
	tests/tools/install
	cargo test --locked

lint:
	tests/tools/install
	tests/tools/lint

bench: build
	bench/run "$(TARGET_DIR)/release"

# One static file for any Linux guest: target/nh. Naming the target keeps the flag away from build scripts.
nh:
	RUSTFLAGS="-C target-feature=+crt-static" cargo build --locked --profile guest --no-default-features --bin nh --target $(HOST)
	cp "$(TARGET_DIR)/$(HOST)/guest/nh" "$(TARGET_DIR)/nh"

# Rewrites the published JSON Schemas from the types.
schemas:
	cargo run --locked -q -- schema connector > config/schemas/connector.json
	cargo run --locked -q -- schema config > config/schemas/config.json
