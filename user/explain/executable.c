#include "explain/executable.h"

#include <elf.h>
#include <limits.h>
#include <linux/binfmts.h>

#include "base/files.h"
#include "base/text.h"

#define BLANKS " \t"

static void split_interpreter_line(char *line, strings *words)
{
    size_t end = strcspn(line, "\n");
    while (end && strchr(BLANKS, line[end - 1]))
        end--;
    line[end] = '\0';
    line += strspn(line, BLANKS);
    size_t length = strcspn(line, BLANKS);
    if (length)
        strings_keep(words, must(strndup(line, length)));
    line += length + strspn(line + length, BLANKS);
    if (*line)
        strings_add(words, line);
}

static char *find_loader(int file)
{
    Elf64_Ehdr header;
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    for (size_t index = 0; index < header.e_phnum; index++) {
        Elf64_Phdr segment;
        if (pread(file, &segment, sizeof segment, (off_t)(header.e_phoff + index * sizeof segment)) !=
            sizeof segment)
            return NULL;
        if (segment.p_type != PT_INTERP)
            continue;
        char path[PATH_MAX] = {0};
        return pread(file, path, sizeof path - 1, (off_t)segment.p_offset) > 0 && *path ? copy_string(path)
                                                                                        : NULL;
    }
    return NULL;
}

struct executable executable_read(const char *path)
{
    struct executable executable = {0};
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char start[BINPRM_BUF_SIZE] = {0};
    if (file < 0 || pread(file, start, sizeof start - 1, 0) < 0)
        return executable;
    executable.is_script = text_starts_with(start, "#!");
    if (executable.is_script)
        split_interpreter_line(start + 2, &executable.interpreter);
    else
        executable.loader = find_loader(file);
    return executable;
}

void executable_free(struct executable *executable)
{
    strings_free(&executable->interpreter);
    free(executable->loader);
    *executable = (struct executable){0};
}
