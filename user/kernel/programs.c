// Open, choose, load, attach, pin.
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <sodium.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/cgroup.h"
#include "kernel/pins.h"

__asm__(".pushsection .rodata\n.balign 8\nobject_start:\n.incbin \"picket.bpf.o\"\nobject_end:\n.popsection");
extern const unsigned char object_start[] __attribute__((visibility("hidden")));
extern const unsigned char object_end[] __attribute__((visibility("hidden")));

#define BUILD_HASH_BYTES 16

static const char *const map_names[] = {
    "settings",    "sandboxes", "cgroups", "generations",   "events",        "current_names", "sockets",
    "dns_clients", "approvals", "holds",   "cache_secrets", "task_overflow", "secret_notes",  "shared_files"};
_Static_assert(ARRAY_LENGTH(map_names) == MAP_COUNT, "a map has no name");

// The number of arguments that the kernel's function for a program takes, or -1 if it has no such function.
static int target_arguments(const struct btf *types, const struct bpf_program *program)
{
    const char *target = path_name(bpf_program__section_name(program));
    AUTO_FREE char *function =
        format_string("%s%s", bpf_program__type(program) == BPF_PROG_TYPE_LSM ? "bpf_lsm_" : "", target);
    int id = btf__find_by_name_kind(types, function, BTF_KIND_FUNC);
    return id < 0 ? -1 : btf_vlen(btf__type_by_id(types, btf__type_by_id(types, (__u32)id)->type));
}

// A program in a "?" section is for a hook that some kernels lack. One named HOOK__N is for
// kernels whose hook takes N arguments. Every other must load.
static int choose_programs(const struct btf *types, struct bpf_object *object, strings *names)
{
    AUTO_STRINGS strings with_variants = {0};
    AUTO_STRINGS strings covered = {0};
    struct bpf_program *program;
    bpf_object__for_each_program(program, object) {
        const char *name = bpf_program__name(program), *variant = strstr(name, "__");
        const char *hook = path_name(bpf_program__section_name(program));
        if (variant) {
            strings_add_unique(&with_variants, hook);
            bpf_program__set_autoload(program,
                                      target_arguments(types, program) == strtol(variant + 2, NULL, 10));
        } else if (!bpf_program__autoload(program)) {
            bpf_program__set_autoload(program, target_arguments(types, program) >= 0);
        }
        if (bpf_program__autoload(program)) {
            strings_add(names, name);
            strings_add_unique(&covered, hook);
        }
    }
    vector_each(hook, &with_variants)
        if (!strings_contain(&covered, *hook))
            return fail(ENOSYS,
                        "this kernel's %s hook has a form that picket does not know. Fix: use a newer "
                        "picket, or Linux 6.1 to 7.3",
                        *hook);
    return 0;
}

// From the object if it was loaded, and otherwise from the pins.
static int open_maps(struct kernel *kernel, const struct bpf_object *loaded, bool pinned)
{
    for (size_t map = 0; map < MAP_COUNT; map++) {
        AUTO_FREE char *pin = path_join(MAP_PINS, map_names[map]);
        kernel->maps[map] =
            loaded ? fcntl(bpf_object__find_map_fd_by_name(loaded, map_names[map]), F_DUPFD_CLOEXEC, 3)
                   : bpf_obj_get(pin);
        if (kernel->maps[map] < 0)
            return fail_errno("cannot open the map %s", map_names[map]);
    }
    const int writable = PROT_READ | PROT_WRITE;
    kernel->settings =
        mmap(NULL, sizeof *kernel->settings, writable, MAP_SHARED, kernel->maps[MAP_SETTINGS], 0);
    kernel->slots = mmap(NULL, PK_SANDBOX_SLOTS * sizeof *kernel->slots, writable, MAP_SHARED,
                         kernel->maps[MAP_SANDBOXES], 0);
    if (kernel->settings == MAP_FAILED || kernel->slots == MAP_FAILED)
        return fail_errno("cannot map the shared state");
    if (!kernel->settings->layout_version) {
        arc4random_buf(kernel->settings->hash_key, sizeof kernel->settings->hash_key);
        kernel->settings->layout_version = PK_LAYOUT_VERSION;
    }
    return kernel_open_names(kernel, pinned);
}

// A map that another build pinned cannot be resized, so it keeps its capacity and its way of allocating.
static void use_pin(struct bpf_map *map)
{
    AUTO_FREE char *pin = path_join(MAP_PINS, bpf_map__name(map));
    bpf_map__set_pin_path(map, pin);
    AUTO_CLOSE int existing = bpf_obj_get(pin);
    struct bpf_map_info shape = kernel_map_shape(existing);
    if (!shape.id)
        return;
    bpf_map__set_max_entries(map, shape.max_entries);
    bpf_map__set_map_flags(map, shape.map_flags);
}

// Two copies of an LSM program only judge twice, but a second cgroup program would take the first
// one's rewritten address for the caller's. So those are swapped, in one step, within the old link.
static int link_program(const struct bpf_program *program, int root, bool pinned)
{
    bool on_cgroup = text_starts_with(bpf_program__section_name(program), "cgroup");
    AUTO_CLOSE int older = pinned && on_cgroup ? pins_open_link(bpf_program__name(program)) : -1;
    if (older >= 0 && bpf_link_update(older, bpf_program__fd(program), NULL) == 0)
        return take_descriptor(&older);
    return bpf_link_create(bpf_program__fd(program), on_cgroup ? root : 0,
                           bpf_program__expected_attach_type(program), NULL);
}

// `directory` may be NULL. The object's order puts packet_out first, as an upgrade needs: the connect
// programs leave checks to it that an older one did not make.
static int attach(const struct bpf_object *object, const char *directory)
{
    AUTO_CLOSE int root = cgroup_open("/");
    TRY(root);
    struct bpf_program *program;
    bpf_object__for_each_program(program, object) {
        if (!bpf_program__autoload(program))
            continue;
        const char *name = bpf_program__name(program);
        int link = link_program(program, root, directory);
        if (link < 0)
            return fail(-link,
                        "the hook %s did not attach (%s). Fix: detach the BPF programs that fill or own it; "
                        "`bpftool link` lists them",
                        name, strerror(-link));
        if (!directory)
            continue; // Left open, as nothing else keeps it attached.
        AUTO_FREE char *pin = path_join(directory, name);
        if (bpf_obj_pin(link, pin) < 0)
            return fail_errno("cannot pin %s", pin);
        close(link);
    }
    return 0;
}

static int install(struct kernel *kernel, struct bpf_object *object, const char *directory)
{
    struct bpf_map *map;
    bpf_object__for_each_map(map, object)
        if (directory && !text_starts_with(bpf_map__name(map), "own_") && !bpf_map__is_internal(map))
            use_pin(map);
    if (bpf_object__load(object) < 0)
        return load_log_blame();
    TRY(open_maps(kernel, object, directory));
    TRY(attach(object, directory));
    return kernel_renew_secrets(kernel);
}

// The new set is whole and attached before any older one is dropped, so nothing slips between.
static int install_pinned(struct kernel *kernel, struct bpf_object *object, const strings *names)
{
    unsigned char hash[BUILD_HASH_BYTES];
    char build[2 * BUILD_HASH_BYTES + 1];
    crypto_generichash(hash, sizeof hash, object_start, (uintptr_t)object_end - (uintptr_t)object_start, NULL,
                       0);
    sodium_bin2hex(build, sizeof build, hash, sizeof hash);

    TRY(pins_prepare());
    AUTO_FREE char *directory = pins_adopt_links(kernel, build, names);
    if (directory) {
        TRY(open_maps(kernel, NULL, true));
    } else {
        directory = format_string(PIN_DIRECTORY "/links-%s-%08x", build, arc4random());
        TRY(pins_make_set(directory));
        int result = install(kernel, object, directory);
        if (result < 0)
            pins_remove(directory);
        TRY(result);
    }
    kernel->hook_count = names->count;
    TRY(pins_hold(directory, names));
    pins_drop_other_links(directory);
    return 0;
}

static int fit_to_kernel(struct kernel *kernel, struct bpf_object *object, strings *names)
{
    struct btf *types = btf__load_vmlinux_btf();
    if (!types)
        return fail_errno("cannot read the kernel's BTF");
    kernel->has_cgroup_match_built_in =
        btf__find_by_name_kind(types, "nft_socket", BTF_KIND_STRUCT) > 0 ||
        btf__find_by_name_kind(types, "xt_cgroup_info_v1", BTF_KIND_STRUCT) > 0;
    int result = choose_programs(types, object, names);
    btf__free(types);
    return result;
}

int kernel_start(struct kernel *kernel, bool pinned)
{
    TRY(kernel_check_support());
    load_log_start();
    struct bpf_object *object =
        bpf_object__open_mem(object_start, (uintptr_t)object_end - (uintptr_t)object_start, NULL);
    if (!object)
        return load_log_blame();
    AUTO_STRINGS strings names = {0};
    int result = fit_to_kernel(kernel, object, &names);
    if (result == 0)
        result = pinned ? install_pinned(kernel, object, &names) : install(kernel, object, NULL);
    bpf_object__close(object);
    return result;
}
