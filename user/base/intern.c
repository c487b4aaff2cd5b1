#include "base/intern.h"

#include <sodium.h>
#include <string.h>

// Keyed, since a sandbox chooses the names that a report counts.
static uint32_t hash_bytes(const void *bytes, size_t length)
{
    static unsigned char key[crypto_shorthash_KEYBYTES];
    static bool has_key;
    if (!has_key) {
        arc4random_buf(key, sizeof key);
        has_key = true;
    }
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, bytes, length, key);
    return (uint32_t)hash;
}

static void grow_buckets(struct intern *table)
{
    free(table->buckets);
    table->bucket_count = table->bucket_count ? table->bucket_count * 4 : 64;
    table->buckets = allocate(table->bucket_count * sizeof *table->buckets);
    for (uint32_t number = 0; number < intern_count(table); number++) {
        size_t bucket = table->entries.items[number].hash;
        while (table->buckets[bucket &= table->bucket_count - 1])
            bucket++;
        table->buckets[bucket] = number + 1;
    }
}

static bool is_entry(const struct intern *table, const struct interned *entry, const void *bytes,
                     size_t length)
{
    return entry->length == length &&
           (!length || memcmp(table->bytes.bytes + entry->offset, bytes, length) == 0);
}

// The bucket that holds the bytes, or the empty one where they belong.
static size_t find_bucket(const struct intern *table, const void *bytes, size_t length, uint32_t hash)
{
    size_t bucket = hash;
    for (; table->buckets[bucket &= table->bucket_count - 1]; bucket++) {
        const struct interned *entry = &table->entries.items[table->buckets[bucket] - 1];
        if (entry->hash == hash && is_entry(table, entry, bytes, length))
            break;
    }
    return bucket;
}

bool intern_find(const struct intern *table, const void *bytes, size_t length, uint32_t *number)
{
    if (!table->bucket_count)
        return false;
    uint32_t held = table->buckets[find_bucket(table, bytes, length, hash_bytes(bytes, length))];
    *number = held - 1;
    return held;
}

bool intern_holds(const struct intern *table, const void *bytes, size_t length)
{
    return intern_find(table, bytes, length, &(uint32_t){0});
}

uint32_t intern_add(struct intern *table, const void *bytes, size_t length)
{
    if (table->entries.count * 2 >= table->bucket_count)
        grow_buckets(table);
    uint32_t hash = hash_bytes(bytes, length);
    size_t bucket = find_bucket(table, bytes, length, hash);
    if (table->buckets[bucket])
        return table->buckets[bucket] - 1;
    vector_push(&table->entries, {table->bytes.length, (uint32_t)length, hash});
    buffer_add(&table->bytes, bytes, length);
    table->buckets[bucket] = intern_count(table);
    return intern_count(table) - 1;
}

bool intern_add_new(struct intern *table, const void *bytes, size_t length)
{
    uint32_t count = intern_count(table);
    return intern_add(table, bytes, length) == count;
}

uint32_t intern_add_likely(struct intern *table, const void *bytes, size_t length, uint32_t *guess)
{
    if (*guess >= intern_count(table) || !is_entry(table, &table->entries.items[*guess], bytes, length))
        *guess = intern_add(table, bytes, length);
    return *guess;
}

const void *intern_get(const struct intern *table, uint32_t number, size_t *length)
{
    const struct interned *entry = &table->entries.items[number];
    if (length)
        *length = entry->length;
    return table->bytes.bytes + entry->offset;
}

void intern_free(struct intern *table)
{
    buffer_free(&table->bytes);
    free(table->entries.items);
    free(table->buckets);
    *table = (struct intern){0};
}
