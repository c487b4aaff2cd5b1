#include <sys/mman.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "changes/show.h"

// What diff can read for a file or a symlink, and for anything else, nothing. Takes the descriptor over.
static int as_text(int opened, mode_t mode)
{
    AUTO_CLOSE int file = opened;
    if (S_ISREG(mode))
        return take_descriptor(&file);
    AUTO_FREE char *target = S_ISLNK(mode) && file >= 0 ? content_read_link(file) : NULL;
    AUTO_CLOSE int text = memfd_create("diff", MFD_CLOEXEC);
    if (text < 0 || (target && dprintf(text, "%s\n", target) < 0))
        return fail_errno("cannot hold a symlink's target");
    return take_descriptor(&text);
}

static char *label_of(const char *side, const char *path, mode_t mode)
{
    if (!S_ISREG(mode) && !S_ISLNK(mode))
        return copy_string("/dev/null");
    AUTO_FREE char *shown = text_for_terminal(path);
    // As git does, a tab shows where a name with spaces ends.
    return format_string("%s%s%s%s", side, *path == '/' ? "" : "/", shown, strchr(path, ' ') ? "\t" : "");
}

// Tabs stay as they are.
static void print_diff_line(FILE *stream, char *line, size_t length)
{
    enum style style = *line == '+'   ? STYLE_GREEN
                       : *line == '-' ? STYLE_RED
                       : *line == '@' ? STYLE_DIM
                                      : STYLE_PLAIN;
    for (char *end = line + length; line < end;) {
        size_t plain = strcspn(line, "\t\n");
        char after = line[plain];
        line[plain] = '\0';
        print_styled(stream, style, "%s", line);
        line += plain + 1;
        if (line <= end)
            fputs(after == '\t' ? "\t" : after == '\n' ? "\n" : "\\x00", stream);
    }
}

// The new file comes as standard input, since its mode may not let it be opened again.
static int run_diff(FILE *stream, const struct identity *user, char *old_label, char *new_label, int old,
                    int new)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe");
    AUTO_FREE char *held = format_string("/dev/fd/%d", old);
    lseek(new, 0, SEEK_SET);
    pid_t child = fork();
    if (child == 0) {
        if (dup2(new, STDIN_FILENO) >= 0 && dup2(ends[1], STDOUT_FILENO) >= 0 &&
            fcntl(old, F_SETFD, 0) == 0 && identity_become(user) == 0)
            execlp("diff", "diff", "-u", "--label", old_label, "--label", new_label, held, "-", NULL);
        _exit(127);
    }
    close(ends[1]);
    FILE *output = must(fdopen(ends[0], "r"));
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, output)) > 0;)
        print_diff_line(stream, line, (size_t)length);
    fclose(output);
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return fail_errno("cannot run diff");
    if (WIFEXITED(status) && WEXITSTATUS(status) == 127)
        return fail(ENOENT, "diff was not found; install diffutils");
    return WIFEXITED(status) && WEXITSTATUS(status) <= 1 ? 0 : fail(EIO, "diff failed on %s", new_label);
}

int change_print_diff(FILE *stream, const struct identity *user, const struct dry_run *dry_run,
                      const struct change *change)
{
    struct stat now = {.st_mode = change->old_mode};
    TRY(dry_run->kind == RUN_DRY ? content_stat(change->path, &now) : 0);
    bool has_old = S_ISREG(now.st_mode) || S_ISLNK(now.st_mode);
    bool has_new = S_ISREG(change->new_mode) || S_ISLNK(change->new_mode);
    if (!has_old && !has_new)
        return 0;
    struct change found = {change->path, .old_mode = now.st_mode};
    AUTO_CLOSE int old = as_text(has_old ? change_open_old(dry_run, &found) : -1, now.st_mode);
    if (old == -EACCES) {
        print_line(stream, "The host's %s cannot be read", change->path);
        return 0;
    }
    AUTO_CLOSE int new = as_text(has_new ? change_open(dry_run, change) : -1, change->new_mode);
    if (old == -ENODATA || new == -ENODATA) {
        print_line(stream, "The checkpoint has no copy of %s", change->path);
        return 0;
    }
    TRY(old);
    TRY(new);
    const char *path = dry_run_short_path(dry_run, change->path);
    AUTO_FREE char *old_label = label_of("a", path, now.st_mode);
    AUTO_FREE char *new_label = label_of("b", path, change->new_mode);
    return run_diff(stream, user, old_label, new_label, old, new);
}
