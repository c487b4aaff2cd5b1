// The pins that keep programs attached and maps alive when no daemon runs.
// PIN_DIRECTORY holds `maps`, and a `links-BUILD-…` directory for each set of attached programs.
#pragma once

#include "base/locations.h"
#include "kernel/kernel.h"

#define MAP_PINS PIN_DIRECTORY "/maps"

typedef VECTOR(uint64_t) cgroup_ids;

// Mounts bpffs if need be.
int pins_mount(void);
// Does that, and makes sure that pinned maps have this version's layout.
int pins_prepare(void);
// The cgroups that are confined. It needs no daemon, and reads any version's pins.
int pins_list_cgroups(cgroup_ids *ids);
// The link of this name in any set. Returns a descriptor.
int pins_open_link(const char *name);
// Finds a directory of this build that has a pin for each of `names`.
// Returns its path to free, or NULL. Also sets kernel->was_attached and kernel->lacked_a_link.
char *pins_adopt_links(struct kernel *kernel, const char *build, const strings *names);
// Makes the directory for a new set. First unpins everything if no sandbox is registered, so that a new build
// is not tied to the old maps.
int pins_make_set(const char *directory);
// Unpins, and so detaches, every set but this one.
void pins_drop_other_links(const char *kept);
void pins_drop_all(void);
void pins_remove(const char *directory);
// repair.c: holds the maps and the named links open, so that enforcement survives the loss of the pins for
// as long as the daemon does.
int pins_hold(const char *links, const strings *names);
