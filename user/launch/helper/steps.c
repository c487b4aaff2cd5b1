#include "base/error.h"
#include "base/text.h"
#include "launch/helper/helper.h"

struct slot {
    int descriptor;
    enum slot_kind kind;
};

static VECTOR(struct slot) slots;

int slot_get(const char *number, enum slot_kind kind)
{
    char *end;
    unsigned long slot = strtoul(number, &end, 10);
    return end != number && slot < slots.count && slots.items[slot].kind == kind
               ? slots.items[slot].descriptor
               : -1;
}

void slot_add(int descriptor, enum slot_kind kind)
{
    vector_push(&slots, {descriptor, kind});
}

int steps_take(const struct step *known, size_t count, char **words)
{
    while (*words) {
        const struct step *step = known;
        while (step < known + count && !text_equal(step->name, *words))
            step++;
        if (step == known + count)
            return fail(EINVAL, "picket-launch knows no step \"%.40s\"; install all of picket's programs",
                        *words);
        for (unsigned operand = 1; operand <= step->operands; operand++)
            if (!words[operand])
                return fail(EINVAL, "the step \"%s\" lacks an operand", step->name);
        TRY(step->take(words + 1));
        words += 1 + step->operands;
    }
    return 0;
}
