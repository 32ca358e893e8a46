TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
HOST := $(shell rustc -vV | sed -n 's/^host: //p')
COMPOSE := docker compose
# Many tests mostly wait, so more of them run at once than there are cores.
TEST_THREADS ?= $(shell echo $$((3 * $$(nproc))))

.PHONY: build tuned demo test test-all test-tools fuzz mutants faults picture lint bench bench-injection nh notices dist test-installs schemas nango-up nango-down

# Both programs, optimised, in target/release.
build:
	cargo build --locked --release

# The same, built twice so that the compiler knows which code is hot, in target/tuned. This is what ships.
tuned:
	bench/tune "$(TARGET_DIR)/tuned"

demo:
	cargo build --locked --bins --example demo
	examples/demo/run "$(TARGET_DIR)/debug"

# Every test that needs only git and curl. No other program is within their reach. See docs/testing.md.
test:
	cargo test --locked --lib --test it --config 'target.$(HOST).runner = "tests/tools/without-tools"' \
		-- --test-threads $(TEST_THREADS)

# Those, and then the tests that need real servers, clients and a browser, which are marked `#[ignore]`.
test-all: test-tools test nh notices
	cargo test --locked --lib --test it -- --ignored

test-tools:
	tests/tools/install --all

# The tests of tests/it/faults at full size, one at a time, with their figures. See docs/operations/failures.md.
faults:
	tests/tools/install
	KEYHATCH_FAULTS=full cargo test --locked --test it -- faults:: replicas::chaos \
		--include-ignored --nocapture --test-threads 1

# Records the session at the top of the README.
picture: test-tools
	PICTURE=docs/session.svg cargo test --locked --test it -- --ignored agents::picture::

# These two need cargo-fuzz and cargo-mutants. See docs/testing.md.
fuzz:
	tests/fuzz/run $(TARGETS)

mutants:
	tests/fuzz/mutants

lint:
	tests/tools/install
	tests/tools/lint

# The build that `cargo install` makes. The feature adds the benchmark's own client, and changes nothing in the programs.
bench:
	cargo build --locked --release --features bench
	bench/run "$(TARGET_DIR)/release"

# AgentDojo's attacks against the gateway. It counts and does not time, so a debug build will do. See docs/injection.md.
bench-injection:
	cargo build --locked --bin keyhatch
	bench/injection/run "$(TARGET_DIR)/debug"

# One static file for any Linux guest: target/nh. Naming the target keeps the flag away from build scripts.
nh:
	RUSTFLAGS="-C target-feature=+crt-static" cargo build --locked --profile guest --no-default-features --bin nh --target $(HOST)
	cp "$(TARGET_DIR)/$(HOST)/guest/nh" "$(TARGET_DIR)/nh"

# The licences of what is linked into the programs, for the tarball and the image.
notices:
	mkdir -p "$(TARGET_DIR)"
	deploy/notices.py $(HOST) >"$(TARGET_DIR)/THIRD-PARTY-NOTICES"

# A tarball in target/dist. KEYHATCH=PATH and NH=PATH pack programs that are built already.
dist: $(if $(KEYHATCH),,tuned) $(if $(NH),,nh) notices
	deploy/dist "$(or $(KEYHATCH),$(TARGET_DIR)/tuned/keyhatch)" "$(or $(NH),$(TARGET_DIR)/nh)" \
		"$(TARGET_DIR)/THIRD-PARTY-NOTICES" $(HOST) "$(TARGET_DIR)/dist"

# Two full builds, and the second needs CMake. INSTALL_FLAGS=--debug makes them shorter.
test-installs:
	cargo build --locked --example demo
	tests/installs git "$(TARGET_DIR)/debug/examples/demo" $(INSTALL_FLAGS)
	tests/installs package "$(TARGET_DIR)/debug/examples/demo" $(INSTALL_FLAGS)

# Rewrites the published JSON Schemas from the types.
schemas:
	cargo run --locked -q -- schema connector > config/schemas/connector.json
	cargo run --locked -q -- schema config > config/schemas/config.json
	cargo run --locked -q -- schema agent > config/schemas/agent.json

# A Nango of your own, beside the gateway of deploy/compose.yaml.
nango-up:
	deploy/nango-secrets
	$(COMPOSE) -f deploy/compose.yaml --profile nango up --detach nango
	@printf '%s\n' '' 'Next:' \
		'1. Back up deploy/.env. Without NANGO_ENCRYPTION_KEY every connection is lost.' \
		'2. Open http://localhost:3003 as admin, with NANGO_DASHBOARD_PASSWORD from deploy/.env.' \
		'3. Add an integration for each provider, and name it under nango.integrations in deploy/etc/keyhatch.yaml.' \
		'4. In deploy/.env, set NANGO_HOST=http://nango:3003 and NANGO_PUBLIC_SERVER_URL=http://localhost:3003,' \
		'   and NANGO_SECRET_KEY to the secret key that the dashboard shows.' \
		'5. Run: $(COMPOSE) -f deploy/compose.yaml up --detach keyhatch'

# Its database's volume stays, and the gateway keeps running.
nango-down:
	$(COMPOSE) -f deploy/compose.yaml --profile nango rm --stop --force nango nango-db
