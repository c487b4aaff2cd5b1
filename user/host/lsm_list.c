#include "host/lsm_list.h"

#include "base/files.h"
#include "host/command_line.h"

#define MAX_LIST_BYTES 4096

bool lsm_list_has(const char *list, const char *name)
{
    AUTO_FREE char *delimited = format_string(",%s,", list), *wanted = format_string(",%s,", name);
    return strstr(delimited, wanted);
}

bool lsm_list_is_set_with_bpf(const char *command_line)
{
    AUTO_FREE char *list = command_line_value(command_line, "lsm");
    return list && lsm_list_has(list, "bpf");
}

char *lsm_list_read_active(void)
{
    AUTO_BUFFER struct buffer list = {0};
    if (file_read(AT_FDCWD, "/sys/kernel/security/lsm", MAX_LIST_BYTES, &list) < 0)
        return NULL;
    return must(strndup(list.bytes, strcspn(list.bytes, "\n")));
}
