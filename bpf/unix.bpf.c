// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Unix sockets, judged by the listener that the kernel found and not by the name that was given.
#include "mounts.h"
#include "network.h"

#define SUN_PATH_MASK 127

// A denied path beats an allowed one, and an allowed one beats the rest.
static long match_mount(__u32 index, void *context)
{
    const struct pk_mount_search *search = context;
    struct pk_work *work = search->work;
    int found = pk_next_mount(search);
    if (found <= 0)
        return found < 0;
    const __u16 *slot = work->request.cursor.marks.slot;
    __u16 allowed = slot[PK_NETWORK_ALLOW];
    pk_match_unix(&work->request, false);
    bool is_denied = slot[PK_NETWORK_DENY] | slot[PK_NETWORK_PRIVATE];
    if (is_denied || !allowed)
        work->scratch_number = (__u64)work->mnt;
    return is_denied;
}

PK_INLINE void match_abstract_name(struct pk_request *request, struct unix_address *address)
{
    unsigned long length = BPF_CORE_READ(address, len) - sizeof(__u16);
    PK_OPAQUE(length);
    length &= SUN_PATH_MASK;
    char *target = PK_TEXT_AT(request, PK_TEXT_TARGET);
    if (bpf_probe_read_kernel(target, length, __builtin_preserve_access_index(&address->name[0].sun_path)))
        request->broken = true;
    target[0] = '@';
    request->span[PK_TEXT_TARGET] = (struct pk_span){0, length};
    pk_match_unix(request, true);
}

PK_INLINE void judge_peer(struct pk_work *work, struct unix_sock *peer, bool is_own)
{
    struct pk_request *request = &work->request;
    pk_forget_marks(request);
    struct dentry *dentry = BPF_CORE_READ(peer, path.dentry);
    if (!dentry)
        match_abstract_name(request, BPF_CORE_READ(peer, addr));
    else if (!pk_choose_mount(work, dentry, match_mount))
        request->broken = true;
    pk_judge_unix(request, is_own);
}

PK_INLINE int check_peer(__u32 op, struct sock *peer)
{
    struct unix_sock *unix_peer = (struct unix_sock *)peer;
    struct unix_address *address = BPF_CORE_READ(unix_peer, addr);
    // A socket with no name can only be the other end of a pair that the task was given.
    const struct pk_sandbox *sandbox = address ? pk_confining_sandbox() : NULL;
    if (!sandbox)
        return 0;
    struct pk_work *work = pk_begin(sandbox, op);
    if (!work)
        return -EPERM;
    struct pk_request *request = &work->request;
    request->event.flags |= PK_EVENT_UNIX;
    bool is_own = pk_holds_socket(sandbox, peer);
    judge_peer(work, unix_peer, is_own);
    pk_apply_audit_mode(request);
    pk_each_ceiling(request, layer) {
        judge_peer(work, unix_peer, is_own);
        pk_take_stricter(request);
    }
    pk_inject_on_destination(work);
    return pk_end(work);
}

SEC("lsm/unix_stream_connect")
int BPF_PROG(unix_stream_connect, struct sock *sock, struct sock *listener)
{
    // The kernel calls the host's collector of core dumps from within the process that crashed.
    return pk_creds_overridden() ? 0 : check_peer(PK_OP_CONNECT, listener);
}

SEC("lsm/unix_may_send")
int BPF_PROG(unix_may_send, struct socket *socket, struct socket *peer)
{
    return check_peer(PK_OP_SEND, BPF_CORE_READ(peer, sk));
}
