#include "vm/hard_links.h"

#include "base/files.h"
#include "base/intern.h"

#define MAX_NOTES 65536

void hard_links_note(struct hard_links *links, const struct stat *file, const char *path)
{
    struct link_note note = {file->st_dev, file->st_ino, path_parent(path)};
    if (links->notes.count < MAX_NOTES) {
        vector_push(&links->notes, note);
        return;
    }
    free(links->notes.items[links->oldest].directory);
    links->notes.items[links->oldest] = note;
    links->oldest = (links->oldest + 1) % MAX_NOTES;
}

void hard_links_follow(struct hard_links *links, const char *from, const char *to)
{
    vector_each(note, &links->notes)
        if (path_is_within(note->directory, from)) {
            char *moved = format_string("%s%s", to, note->directory + strlen(from));
            free(note->directory);
            note->directory = moved;
        }
}

static bool is_name_of(const struct stat *file, int directory, const char *name)
{
    struct stat found;
    return fstatat(directory, name, &found, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0 &&
           stat_is_same_file(&found, file);
}

// Names are listed, and directories told apart by inode, because case folding and bind mounts give one name
// many paths.
static size_t count_writable_names(const struct access *access, const struct stat *file, const char *path,
                                   struct intern *searched)
{
    AUTO_CLOSE int directory = access_locate(path);
    struct stat status;
    if (directory < 0 || fstat(directory, &status) < 0)
        return 0;
    uint64_t identity[] = {status.st_dev, status.st_ino};
    if (!intern_add_new(searched, identity, sizeof identity))
        return 0;
    AUTO_STRINGS strings names = {0};
    directory_list(directory, ".", &names);
    size_t count = 0;
    vector_each(name, &names) {
        AUTO_FREE char *found = is_name_of(file, directory, *name) ? path_join(path, *name) : NULL;
        count += found && access_allows(access, found, PK_KIND_FILE, true);
    }
    return count;
}

bool hard_links_are_writable(const struct hard_links *links, const struct access *access,
                             const struct stat *file, const char *path)
{
    if (S_ISDIR(file->st_mode) || !file->st_nlink)
        return true;
    if (file->st_nlink == 1) {
        AUTO_CLOSE int place = access_locate(path);
        if (place >= 0 && is_name_of(file, place, ""))
            return true;
    }
    CLEANUP(intern_free) struct intern searched = {0};
    AUTO_FREE char *parent = path_parent(path);
    size_t count = count_writable_names(access, file, parent, &searched);
    vector_each(note, &links->notes)
        if (count < file->st_nlink && note->device == file->st_dev && note->inode == file->st_ino)
            count += count_writable_names(access, file, note->directory, &searched);
    return count >= file->st_nlink;
}

void hard_links_free(struct hard_links *links)
{
    vector_each(note, &links->notes)
        free(note->directory);
    free(links->notes.items);
}
