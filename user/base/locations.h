// Where picket keeps things on a host.
#pragma once

#define PICKET_VERSION "0.1.0"

#define CONFIG_DIRECTORY "/etc/picket"
#define CEILING_FILE CONFIG_DIRECTORY "/policy.json"
#define DAEMON_SETTINGS CONFIG_DIRECTORY "/daemon.json"
#define FLEET_CREDENTIALS CONFIG_DIRECTORY "/fleet.json"
#define FLEET_KEYS_FILE CONFIG_DIRECTORY "/fleet.pub"
#define PROFILE_DIRECTORY CONFIG_DIRECTORY "/profiles"
// What a container's annotation can name.
#define POLICY_DIRECTORY CONFIG_DIRECTORY "/policies"

#define RUN_DIRECTORY "/run/picket"
#define CONTROL_SOCKET RUN_DIRECTORY "/control.sock"
// The only one that a sandbox can reach. It answers `why` and `hook`.
#define INSIDE_SOCKET RUN_DIRECTORY "/inside.sock"
#define PID_FILE RUN_DIRECTORY "/daemon.pid"
#define DAEMON_LOCK RUN_DIRECTORY "/daemon.lock"
#define START_LOCK RUN_DIRECTORY "/start.lock"
#define PUBLIC_KEY_FILE RUN_DIRECTORY "/log.pub"
// Exists only in a guest of `run --vm`.
#define VM_MARKER RUN_DIRECTORY "/vm"
#define RECORD_DIRECTORY RUN_DIRECTORY "/sandboxes"

#define STATE_DIRECTORY "/var/lib/picket"
#define LOG_DIRECTORY STATE_DIRECTORY "/log"
#define CURSOR_DIRECTORY STATE_DIRECTORY "/alerts"
#define FLEET_DIRECTORY STATE_DIRECTORY "/fleet"
// What the last good bundle holds for this host. Every user may read it.
#define FLEET_CURRENT FLEET_DIRECTORY "/current"
#define LOAD_LOG STATE_DIRECTORY "/load-failure.txt"
#define DAEMON_OUTPUT STATE_DIRECTORY "/daemon.txt"

// Within FLEET_CURRENT.
#define FLEET_STATE_NAME "state.json"
#define FLEET_CEILING_NAME "ceiling.json"
#define FLEET_AUDITED_NAME "audited.json"
#define FLEET_POLICIES_NAME "policies"

#define BPF_DIRECTORY "/sys/fs/bpf"
#define PIN_DIRECTORY BPF_DIRECTORY "/picket"

#define CACHE_DIRECTORY_IN_HOME ".cache/picket"
#define STATE_DIRECTORY_IN_HOME ".local/state/picket"
#define FLEET_KEY_IN_HOME ".config/picket/fleet.key"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
// In the order in which they are offered to hold the caches and a scratch HOME.
#define SCRATCH_DIRECTORIES "/var/tmp", "/tmp", "/dev/shm"
// picket-review's temporary copy of a file has this prefix until it is renamed into place.
#define REVIEW_DRAFT_PREFIX ".picket-review-"
// What picket-review has a git turn into: see changes/checkout.h.
#define UNDO_CHECKOUT_ARGUMENT "--undo-checkout"
// Where the workspace's cache is mounted, in the first usable one of SCRATCH_DIRECTORIES.
#define CACHE_IN_SCRATCH "picket-cache"
// Holds the sandbox's id in what `run` starts.
#define SANDBOX_VARIABLE "PICKET_SANDBOX"
