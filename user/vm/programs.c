// picket's own programs, which a guest has to be able to load.
#include "base/error.h"
#include "base/files.h"
#include "host/process.h"
#include "vm/kernel.h"

#define LOADER_CACHE "/etc/ld.so.cache"

// With this the loader lists the libraries, as it does for ldd, and runs nothing.
static int ask_loader(const void *context)
{
    return clearenv() != 0 ? -1 : setenv("LD_TRACE_LOADED_OBJECTS", "1", true);
}

int programs_list_files(const char *name, strings *files)
{
    char *program = strings_keep(files, process_sibling(name));
    AUTO_BUFFER struct buffer listing = {0};
    if (process_capture((char *[]){program, NULL}, ask_loader, NULL, &listing) < 0)
        return fail(ENOENT, "%s. Fix: install all of picket's programs in one directory", error_message());
    for (char *rest = listing.bytes, *line; (line = strsep(&rest, "\n"));) {
        char *path = strchr(line, '/'), *address = path ? strstr(path, " (0x") : NULL;
        if (!address)
            continue;
        *address = '\0';
        strings_add_unique(files, path);
    }
    if (access(LOADER_CACHE, R_OK) == 0)
        strings_add_unique(files, LOADER_CACHE);
    return 0;
}
