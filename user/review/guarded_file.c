// Reading and replacing a file under the sandbox's root. The sandbox can change its directories at any
// moment.
#include <linux/openat2.h>
#include <stdio.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "review/review.h"

// The kernel judged a path that has no symlink in it.
int guarded_file_open(const struct review *review, struct guarded_file *file)
{
    AUTO_FREE char *parent = path_parent(file->path);
    file->directory = open_resolving(review->root, parent, O_PATH | O_DIRECTORY | O_CLOEXEC,
                                     RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
    return file->directory < 0 ? fail_errno("its directory cannot be opened") : 0;
}

int guarded_file_read(const struct guarded_file *file, struct content *content)
{
    AUTO_CLOSE int handle = openat(file->directory, path_name(file->path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0)
        return errno == ENOENT ? 0 : fail_errno("it cannot be read");
    content->mode = status.st_mode & (S_IFMT | ACCESSPERMS);
    content->inode = status.st_ino;
    if (S_ISLNK(status.st_mode)) {
        AUTO_FREE char *target = descriptor_read_link(handle);
        if (!target)
            return fail_errno("it cannot be read");
        buffer_add_string(&content->bytes, target);
        return 0;
    }
    if (!S_ISREG(status.st_mode))
        return fail(EINVAL, "it is not a regular file");
    AUTO_FREE char *reopened = descriptor_path(handle);
    AUTO_CLOSE int source = open(reopened, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return source < 0 ? fail_errno("it cannot be read")
                      : descriptor_read(source, REVIEW_MAX_FILE_BYTES, &content->bytes);
}

static int write_draft(int directory, const char *name, const struct content *content)
{
    if (S_ISLNK(content->mode))
        return symlinkat(buffer_text(&content->bytes), directory, name) < 0 ? fail_errno("cannot link it")
                                                                            : 0;
    AUTO_CLOSE int draft =
        openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, content->mode & ACCESSPERMS);
    if (draft < 0)
        return fail_errno("cannot write it");
    TRY(descriptor_write(draft, content->bytes.bytes, content->bytes.length));
    return fdatasync(draft) < 0 ? fail_errno("cannot write it") : 0;
}

// The sandbox may hold the file that it wrote open or mapped, and can write no file with the draft's name.
int guarded_file_install(const struct guarded_file *file, const struct content *content, unsigned flags)
{
    AUTO_FREE char *draft = format_string(REVIEW_DRAFT_PREFIX "%08x", arc4random());
    int result = write_draft(file->directory, draft, content);
    if (result == 0 && renameat2(file->directory, draft, file->directory, path_name(file->path), flags) < 0)
        result = fail_errno("cannot replace it");
    if (result < 0)
        unlinkat(file->directory, draft, 0);
    return result;
}

bool content_equal(const struct content *one, const struct content *other)
{
    return (one->mode & S_IFMT) == (other->mode & S_IFMT) && one->bytes.length == other->bytes.length &&
           memcmp(buffer_text(&one->bytes), buffer_text(&other->bytes), one->bytes.length) == 0;
}

void content_free(struct content *content)
{
    buffer_free(&content->bytes);
    content->mode = 0;
}
