#include "launch/identity.h"

#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

#define LARGEST_UID (UINT32_MAX - 1)

static int take_on(uid_t uid, struct identity *identity)
{
    identity->uid = uid;
    identity->is_borrowed = uid != geteuid();
    const char *home = identity->is_borrowed ? NULL : getenv("HOME");
    const struct passwd *account = home && *home ? NULL : getpwuid(uid);
    identity->gid = !identity->is_borrowed ? getegid() : account ? account->pw_gid : uid;
    home = home && *home ? home : account ? account->pw_dir : NULL;
    identity->home = home ? copy_string(home) : NULL;
    identity->name = account ? copy_string(account->pw_name) : NULL;
    if (!identity->is_borrowed)
        return 0;
    if ((identity->name ? initgroups(identity->name, identity->gid) : setgroups(0, NULL)) < 0)
        return fail_errno("cannot take on the groups of user %u", uid);
    setfsgid(identity->gid);
    setfsuid(uid);
    // These calls report no errors; a second one tells whether the first took effect.
    return (uid_t)setfsuid(uid) == uid ? 0 : fail(EPERM, "cannot take on the rights of user %u", uid);
}

int identity_choose(const char *user, struct identity *identity)
{
    const char *sudoer = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
    long long caller;
    if (!sudoer || !text_to_number(sudoer, 0, LARGEST_UID, &caller))
        caller = geteuid();
    const struct passwd *account = user ? getpwnam(user) : NULL;
    long long uid = account ? account->pw_uid : caller;
    if (user && !account && !text_to_number(user, 0, LARGEST_UID, &uid))
        return fail(EINVAL, "there is no user \"%.100s\"", user);
    if (uid != caller && geteuid() != 0)
        return fail(EPERM, "only root can run a command as another user");
    // An owner can loosen the policy, so nobody but root owns what runs with another's rights.
    identity->owner = uid == caller ? (uid_t)caller : 0;
    return take_on((uid_t)uid, identity);
}

int identity_become(const void *identity)
{
    const struct identity *user = identity;
    if (user->is_borrowed &&
        (setresgid(user->gid, user->gid, user->gid) < 0 || setresuid(user->uid, user->uid, user->uid) < 0))
        return fail_errno("cannot become user %u", user->uid);
    return 0;
}

void identity_resume_own_rights(void)
{
    setfsuid(geteuid());
    setfsgid(getegid());
}
