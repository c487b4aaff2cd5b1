// The pins that keep programs attached and maps alive when no daemon runs.
// PIN_DIRECTORY holds `maps`, and a `links-BUILD-…` directory for each set of attached programs.
#pragma once

#include "base/locations.h"
#include "kernel/kernel.h"

#define MAP_PINS PIN_DIRECTORY "/maps"

// Mounts bpffs if need be.
int pins_mount(void);
// Does that, and makes sure that pinned maps have this version's layout.
int pins_prepare(void);
// Unpins everything if no sandbox is registered, so that a new build is not tied to the old maps.
int pins_drop_if_unused(void);
// The link of this name in any set. Returns a descriptor.
int pins_open_link(const char *name);
// Fills kernel->links from a directory of this build that has a pin for each of `names`.
// Returns its path to free, or NULL. Also sets kernel->was_attached and kernel->lacked_a_link.
char *pins_adopt_links(struct kernel *kernel, const char *build, const strings *names);
// Makes a directory for a new set. Returns its path to free, or NULL.
char *pins_new_links(const char *build);
// Unpins, and so detaches, every set but this one.
void pins_drop_other_links(const char *kept);
void pins_remove(const char *directory);
// repair.c: keeps every pinned object open. `names` are those of kernel->links, pinned in `links`.
int pins_hold(struct kernel *kernel, const char *links, const strings *names);
