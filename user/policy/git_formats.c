#include "policy/git_formats.h"

#include <sha1.h>
#include <sodium.h>

#include "base/text.h"

#define POINTER_PREFIX "gitdir: "

void git_object_id(const char *type, const struct buffer *body, enum git_hash hash, unsigned char *id)
{
    AUTO_BUFFER struct buffer object = {0};
    buffer_format(&object, "%s %zu", type, body->length);
    buffer_add_byte(&object, '\0');
    buffer_add(&object, body->bytes, body->length);
    if (hash == GIT_SHA256_BYTES) {
        crypto_hash_sha256(id, (const unsigned char *)object.bytes, object.length);
        return;
    }
    SHA1_CTX state;
    SHA1Init(&state);
    SHA1Update(&state, (const unsigned char *)object.bytes, object.length);
    SHA1Final(id, &state);
}

char *git_pointer_target(const char *text)
{
    if (!text_starts_with(text, POINTER_PREFIX))
        return NULL;
    text += strlen(POINTER_PREFIX);
    return must(strndup(text, strcspn(text, "\r\n")));
}
