// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Remembering where the scan of a directory ended, so that a path in it costs only its last name.
// A directory is known by the keyed hash of its text, or by 0 if none was made.
#pragma once

#include "shared/match.h"

// 0 for the path as it is written.
PK_INLINE __u32 pk_kind_of_scan(const struct pk_request *request)
{
    return request->scans_spellings ? request->naming[PK_TEXT_TARGET] + 1 : 0;
}

PK_INLINE struct pk_bookmark *pk_bookmark_slot(struct pk_request *request, __u64 directory)
{
    __u64 index = directory + request->tables + request->path_root + request->scans_spellings * 7;
    return &request->bookmarks[index % PK_BOOKMARKS];
}

// For a scan that has just passed the directory's closing slash. The caller adds the states.
PK_INLINE struct pk_bookmark *pk_make_bookmark(struct pk_request *request, __u64 directory)
{
    struct pk_bookmark *bookmark = pk_bookmark_slot(request, directory);
    bookmark->directory = request->broken ? 0 : directory;
    bookmark->tables = request->tables;
    bookmark->root = (__u16)request->path_root;
    bookmark->scan = (__u16)pk_kind_of_scan(request);
    pk_save_findings(request, &bookmark->findings);
    return bookmark;
}

// Restores the findings, and leaves the states to the caller. NULL if there is no such bookmark.
PK_INLINE const struct pk_bookmark *pk_open_bookmark(struct pk_request *request, __u64 directory)
{
    const struct pk_bookmark *bookmark = pk_bookmark_slot(request, directory);
    if (!directory || bookmark->directory != directory || bookmark->tables != request->tables ||
        bookmark->root != request->path_root || bookmark->scan != pk_kind_of_scan(request))
        return NULL;
    pk_restore_findings(request, &bookmark->findings);
    return bookmark;
}
