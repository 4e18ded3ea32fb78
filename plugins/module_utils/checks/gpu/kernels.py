"""The kernels, in PTX, which the driver compiles for whichever GPU it finds. Every parameter is 64 bits wide."""

from __future__ import annotations

from typing import NamedTuple

WORD = 8
ALL_BITS = 2**64 - 1


class Pattern(NamedTuple):
    """Memory contents: a hash of each word's position, so that a wrong address line shows too."""

    seed: int
    keep: int = ALL_BITS
    flip: int = 0

    def inverse(self) -> Pattern:
        return self._replace(flip=self.flip ^ ALL_BITS)


# Visits every word of a buffer. A report is three words: how many were wrong, the first of them, and which bits.
_SWEEP = """
.visible .entry NAME(.param .u64 p_buffer, .param .u64 p_words, .param .u64 p_source,
                     .param .u64 p_keep, .param .u64 p_flip, .param .u64 p_report)
{
    .reg .pred %p;
    .reg .b32 %block, %width, %blocks, %thread;
    .reg .b64 %buffer, %words, %source, %keep, %flip, %report, %i, %step, %at, %want, %got, %t, %wrong, %first, %bits;
    ld.param.u64 %buffer, [p_buffer];
    ld.param.u64 %words, [p_words];
    ld.param.u64 %source, [p_source];
    ld.param.u64 %keep, [p_keep];
    ld.param.u64 %flip, [p_flip];
    ld.param.u64 %report, [p_report];
    mov.u32 %block, %ctaid.x;
    mov.u32 %width, %ntid.x;
    mov.u32 %blocks, %nctaid.x;
    mov.u32 %thread, %tid.x;
    cvt.u64.u32 %t, %thread;
    mad.wide.u32 %i, %block, %width, %t;
    mul.wide.u32 %step, %blocks, %width;
    mov.u64 %wrong, 0;
    mov.u64 %bits, 0;
    mov.u64 %first, %words;
NEXT:
    setp.ge.u64 %p, %i, %words;
    @%p bra DONE;
    mad.lo.u64 %at, %i, 8, %buffer;
BODY
    add.u64 %i, %i, %step;
    bra NEXT;
DONE:
    setp.ne.u64 %p, %wrong, 0;
    @%p red.global.add.u64 [%report], %wrong;
    @%p red.global.min.u64 [%report+8], %first;
    @%p red.global.or.b64 [%report+16], %bits;
    ret;
}
"""
_WANT_PATTERN = """
    add.u64 %want, %i, %source;
    mul.lo.u64 %want, %want, 0x5851F42D4C957F2D;
    shr.u64 %t, %want, 32;
    xor.b64 %want, %want, %t;
    and.b64 %want, %want, %keep;
    xor.b64 %want, %want, %flip;
"""
_WANT_OTHER_BUFFER = """
    mad.lo.u64 %t, %i, 8, %source;
    ld.global.u64 %want, [%t];
"""
_STORE = """
    st.global.u64 [%at], %want;
"""
_COUNT_WRONG = """
    ld.global.u64 %got, [%at];
    xor.b64 %got, %got, %want;
    setp.ne.u64 %p, %got, 0;
    @%p add.u64 %wrong, %wrong, 1;
    @%p min.u64 %first, %first, %i;
    or.b64 %bits, %bits, %got;
"""

# Integer, single and double precision arithmetic whose sums are exact, so that there is one right answer.
_CALCULATE = """
.visible .entry calculate(.param .u64 p_answers, .param .u64 p_rounds)
{
    .reg .pred %p;
    .reg .b32 %block, %width, %thread, %x, %a, %b;
    .reg .b64 %answers, %rounds;
    .reg .f32 %fa, %fb, %single;
    .reg .f64 %da, %double;
    ld.param.u64 %answers, [p_answers];
    ld.param.u64 %rounds, [p_rounds];
    mov.u32 %block, %ctaid.x;
    mov.u32 %width, %ntid.x;
    mov.u32 %thread, %tid.x;
    mov.u32 %x, %thread;
    mov.f32 %single, 0f00000000;
    mov.f64 %double, 0d0000000000000000;
NEXT:
    mad.lo.u32 %x, %x, 1664525, 1013904223;
    shr.u32 %a, %x, 24;
    and.b32 %b, %x, 255;
    cvt.rn.f32.u32 %fa, %a;
    cvt.rn.f32.u32 %fb, %b;
    fma.rn.f32 %single, %fa, %fb, %single;
    cvt.rn.f64.u32 %da, %a;
    fma.rn.f64 %double, %da, %da, %double;
    sub.u64 %rounds, %rounds, 1;
    setp.ne.u64 %p, %rounds, 0;
    @%p bra NEXT;
    cvt.rzi.u32.f32 %a, %single;
    cvt.rzi.u32.f64 %b, %double;
    add.u32 %x, %x, %a;
    add.u32 %x, %x, %b;
    mad.lo.u32 %a, %block, %width, %thread;
    mad.wide.u32 %answers, %a, 4, %answers;
    st.global.u32 [%answers], %x;
    ret;
}
"""

_SWEEPS = {
    "fill": _WANT_PATTERN + _STORE,
    "check": _WANT_PATTERN + _COUNT_WRONG,
    "compare": _WANT_OTHER_BUFFER + _COUNT_WRONG,
}
NAMES = (*_SWEEPS, "calculate")
PTX = "".join(
    [
        ".version 6.0\n.target sm_60\n.address_size 64\n",
        *(_SWEEP.replace("NAME", name).replace("BODY", body) for name, body in _SWEEPS.items()),
        _CALCULATE,
    ]
)


def calculated(thread: int, rounds: int) -> int:
    """What `calculate` must answer. Single precision stays exact for up to 256 rounds."""
    x, total = thread, 0
    for _ in range(rounds):
        x = (x * 1664525 + 1013904223) % 2**32
        total += (x >> 24) * (x & 255) + (x >> 24) ** 2
    return (x + total) % 2**32
