// Holds what `picket run` keeps from one start to the next: see policy/start_cache.h. Whoever could write
// there could choose a later sandbox's rules, so it has no name in any file system. The daemon only keeps the
// descriptors open, and never reads them.
#include <event2/event.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/error.h"
#include "base/files.h"
#include "base/helper.h"
#include "base/text.h"
#include "daemon/serve/requests.h"
#include "daemon/state/generations.h"

#define MAX_CACHES 32
#define CACHES_PER_USER 4
#define IDLE_SECONDS (12 * 60 * 60)
// Tables in the kernel cannot be swapped out, and only starts in quick succession miss them.
#define KEPT_SECONDS 30
#define TABLES_NAME "picket-tables"

static struct cache {
    char *workspace; // NULL in a free place.
    uint64_t last_use;
    uid_t user;
    int descriptors[START_CACHE_DESCRIPTORS];
    struct kept_tables kept;
    struct event *expiry, *kept_expiry;
} caches[MAX_CACHES];

static void drop_kept(evutil_socket_t unused, short what, void *kept)
{
    generations_drop_kept(kept);
}

static void close_cache(evutil_socket_t unused, short what, void *context)
{
    struct cache *cache = context;
    for (size_t index = 0; index < START_CACHE_DESCRIPTORS; index++)
        close_descriptor(&cache->descriptors[index]);
    generations_drop_kept(&cache->kept);
    event_free(cache->kept_expiry);
    event_free(cache->expiry);
    free(cache->workspace);
    *cache = (struct cache){0};
}

// Watches count against the user who made the instance. Editors need the caller's, and systemd needs root's.
static int make_inotify(void)
{
    if (seteuid(NOBODY) < 0)
        return -1;
    int inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (seteuid(0) < 0)
        abort();
    // A change of user turns core dumps off.
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
    return inotify;
}

static int renew_tables_file(struct cache *cache)
{
    int file = memfd_create(TABLES_NAME, MFD_CLOEXEC);
    if (file < 0)
        return fail_errno("cannot renew a start cache");
    close(cache->descriptors[START_CACHE_TABLES]);
    cache->descriptors[START_CACHE_TABLES] = file;
    return 0;
}

static int open_cache(struct cache *cache)
{
    cache->descriptors[START_CACHE_TABLES] = memfd_create(TABLES_NAME, MFD_CLOEXEC);
    cache->descriptors[START_CACHE_INDEX] = memfd_create("picket-index", MFD_CLOEXEC);
    cache->descriptors[START_CACHE_INOTIFY] = make_inotify();
    cache->expiry = must(evtimer_new(picketd.loop, close_cache, cache));
    cache->kept_expiry = must(evtimer_new(picketd.loop, drop_kept, &cache->kept));
    for (size_t index = 0; index < START_CACHE_DESCRIPTORS; index++)
        if (cache->descriptors[index] < 0) {
            close_cache(-1, 0, cache);
            return fail(EMFILE, "cannot make a start cache");
        }
    return 0;
}

// The workspace's own, or else a free place, or else the user's oldest. NULL if there is none of those.
// The caller notices that what it gets was another workspace's.
static struct cache *choose_cache(uid_t user, const char *workspace)
{
    struct cache *vacant = NULL, *oldest = NULL;
    size_t owned = 0;
    for (struct cache *cache = caches; cache < caches + MAX_CACHES; cache++) {
        if (!cache->workspace)
            vacant = cache;
        if (!cache->workspace || cache->user != user)
            continue;
        if (text_equal(cache->workspace, workspace))
            return cache;
        owned++;
        if (!oldest || cache->last_use < oldest->last_use)
            oldest = cache;
    }
    return vacant && owned < CACHES_PER_USER ? vacant : oldest;
}

struct kept_tables *start_cache_kept_tables(uid_t user, const char *workspace)
{
    struct cache *cache = choose_cache(user, workspace);
    return cache && cache->workspace && text_equal(cache->workspace, workspace) ? &cache->kept : NULL;
}

int request_start_cache(struct request *request)
{
    static uint64_t uses;
    AUTO_FREE char *workspace =
        must(strndup(json_string(request->message.body, "workspace", ""), PK_TEXT_BYTES));
    struct cache *cache = choose_cache(request->peer.uid, workspace);
    if (!cache)
        return fail(EDQUOT, "all %d start caches are in use", MAX_CACHES);
    if (!cache->workspace)
        TRY(open_cache(cache));
    else if (json_is_true(request->message.body, "renewsTables"))
        TRY(renew_tables_file(cache));
    free(cache->workspace);
    cache->workspace = TAKE(workspace);
    cache->user = request->peer.uid;
    cache->last_use = ++uses;
    event_add(cache->expiry, &(struct timeval){.tv_sec = IDLE_SECONDS});
    event_add(cache->kept_expiry, &(struct timeval){.tv_sec = KEPT_SECONDS});
    json_set_count(request->reply.body, "tablesId", cache->kept.id);
    memcpy(request->reply.descriptors, cache->descriptors, sizeof cache->descriptors);
    request->reply.descriptor_count = START_CACHE_DESCRIPTORS;
    return 0;
}
