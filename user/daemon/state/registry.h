// The live sandboxes: making, saving and finding them.
#pragma once

#include "daemon/state/daemon.h"

// A random serial, and the id that spells it.
uint64_t registry_new_serial(void);
void registry_spell_id(uint64_t serial, char id[ID_LENGTH + 1]);

// Takes `saved` over, and leaves it empty.
struct sandbox *registry_add(uint32_t slot, uint64_t serial, struct saved *saved);
int registry_save(const struct sandbox *sandbox);
// Writes its state beside the saved one, which it is to replace once the log has the line of this number.
int registry_stage(const struct sandbox *sandbox, uint64_t sequence);
// That number, or 0 if nothing whole is staged.
uint64_t registry_staged_sequence(const char *id);
void registry_resolve_staged(const char *id, bool is_logged);
// Returns whether any was saved under this id. If not, all is unset.
bool registry_load(const char *id, struct saved *saved);
void registry_delete_saved(const char *id);
// With no daemon running: so that the next one does not take the saved sandboxes to have escaped.
void registry_mark_all_stopped(void);
// Leaves what was saved.
void registry_remove(struct sandbox *sandbox);

bool registry_has_any(void);
struct sandbox *registry_by_serial(uint64_t serial);
// The sandbox whose cgroup is this one or holds it.
struct sandbox *registry_containing(const char *cgroup_path);
bool registry_is_visible(const struct sandbox *sandbox, const struct peer *peer);
// The one that a request's "sandbox" gives by id or name, among those that the peer may see. Sets the error
// message if there is none.
struct sandbox *registry_requested(const struct request *request);
// Returns a descriptor.
int registry_open_cgroup(const struct sandbox *sandbox);
// 0 if it has none.
pid_t registry_oldest_process(const struct sandbox *sandbox);
// Where an attached sandbox's "/" is seen from here, or NULL for our own. Returns a string to free.
char *registry_root(const struct sandbox *sandbox);

bool sandbox_has_expired(const struct sandbox *sandbox);
// Has the kernel deny it everything, unless the response is only an alert.
void sandbox_trip(const struct sandbox *sandbox, enum pk_response response);
// Whether it is tripped, and the response is to kill it.
bool sandbox_is_killed(const struct sandbox *sandbox);
// Lets it go on, if it was tripped.
void sandbox_untrip(struct sandbox *sandbox);
