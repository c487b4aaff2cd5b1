// The guest's first file system: its first program, that program's libraries, and the kernel's modules.
#include <sys/mman.h>

#include "base/error.h"
#include "base/files.h"
#include "vm/kernel.h"
#include "vm/protocol.h"

#define MAX_FILE_BYTES (256 << 20)
#define MAX_LIST_BYTES 65536

static void align(struct buffer *archive)
{
    buffer_add(archive, "\0\0\0", -archive->length % 4);
}

// In cpio's "newc" format, which the kernel unpacks.
static void add_member(struct buffer *archive, const char *path, mode_t mode, const char *bytes,
                       size_t length)
{
    buffer_format(archive, "070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x", 0, mode, 0, 1, 0, length, 0,
                  strlen(path) + 1, 0);
    buffer_add(archive, path, strlen(path) + 1);
    align(archive);
    buffer_add(archive, bytes, length);
    align(archive);
}

static int add_file(struct buffer *archive, const char *source, const char *path)
{
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *directory = must(strndup(path, (size_t)(slash - path)));
        add_member(archive, directory, S_IFDIR | 0755, "", 0);
    }
    AUTO_BUFFER struct buffer contents = {0};
    TRY(file_read(AT_FDCWD, source, MAX_FILE_BYTES, &contents));
    add_member(archive, path, S_IFREG | 0755, contents.bytes, contents.length);
    return 0;
}

// Adds the files of a module and of those it needs, in the order to load them. None, if it is built in.
static void list_module(const char *folder, const char *module, strings *files)
{
    AUTO_FREE char *path = format_string("%s/modules/%s.order", folder, module);
    AUTO_BUFFER struct buffer names = {0};
    file_read(AT_FDCWD, path, MAX_LIST_BYTES, &names);
    for (char *rest = names.bytes, *name; (name = strsep(&rest, "\r\n"));) {
        AUTO_FREE char *file = format_string("%s/modules/%s.ko", folder, name);
        if (*name)
            strings_add_unique(files, file);
    }
}

static int add_modules(struct buffer *archive, const char *folder, bool has_nic)
{
    const char *modules[] = {"virtio_pci", "virtio_console", "9pnet_fd", "9p", has_nic ? "virtio_net" : NULL,
                             NULL};
    AUTO_STRINGS strings files = {0};
    for (const char **module = modules; *module; module++)
        list_module(folder, *module, &files);
    for (size_t index = 0; index < files.count; index++) {
        AUTO_FREE char *path =
            format_string(VM_MODULE_DIRECTORY "/%04zu-%s", index, path_name(files.items[index]));
        TRY(add_file(archive, files.items[index], path));
    }
    return 0;
}

int initramfs_make(const struct guest_kernel *kernel, bool has_nic)
{
    AUTO_BUFFER struct buffer archive = {0};
    AUTO_STRINGS strings files = {0};
    TRY(programs_list_files(VM_INIT_PROGRAM, &files));
    // The program keeps its path, so that it finds picketd beside it once the host's files are mounted.
    vector_each(file, &files)
        TRY(add_file(&archive, *file, *file));
    add_member(&archive, "/init", S_IFLNK | 0777, files.items[0], strlen(files.items[0]));
    TRY(add_modules(&archive, kernel->folder, has_nic));
    add_member(&archive, "TRAILER!!!", 0, "", 0);

    AUTO_CLOSE int memory = memfd_create("picket-initramfs", MFD_CLOEXEC);
    if (memory < 0)
        return fail_errno("cannot make the guest's first file system");
    TRY(descriptor_write(memory, archive.bytes, archive.length));
    return take_descriptor(&memory);
}
