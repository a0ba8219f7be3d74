"""The few operations that each instruction set does in its own way. All give the same numbers.

A vector of pairs holds two 16-bit channels in each 32-bit lane.
"""

from snugnet.bayer.kernel.code import I16, I32, Value, vector
from snugnet.bayer.kernel.targets import Target


class Generic:
    """Plain LLVM IR, for any processor."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes

    def operand(self, pairs: Value) -> Value:
        """A vector of pairs in the order that `dot` takes."""
        return pairs

    def dot(self, sums: Value, operand: Value, weights: Value) -> Value:
        """`sums` plus each pair's dot product with one pair of weights, which is given as a word."""
        products = operand.resized(I32) * weights.broadcast(self.lanes).view(I16).resized(I32)
        first, second = (products.shuffled(range(member, 2 * self.lanes, 2)) for member in range(2))
        return sums + (first + second)

    def pack(self, first: Value, second: Value) -> Value:
        """Two vectors of 32-bit integers as one of pairs, saturated."""
        narrow = first.shuffled(range(2 * self.lanes), second).clip(-(2**15), 2**15 - 1).resized(I16)
        return narrow.shuffled([lane + member * self.lanes for lane in range(self.lanes) for member in range(2)])


class Avx(Generic):
    """AVX2 and AVX-512: `vpmaddwd` and an add."""

    def dot(self, sums: Value, operand: Value, weights: Value) -> Value:
        name = "llvm.x86.avx512.pmaddw.d.512" if self.lanes == 16 else "llvm.x86.avx2.pmadd.wd"
        return sums + sums.code.call(name, sums.type, operand, weights.broadcast(self.lanes).view(I16))

    def pack(self, first: Value, second: Value) -> Value:
        name = "llvm.x86.avx512.packssdw.512" if self.lanes == 16 else "llvm.x86.avx2.packssdw"
        narrow = first.code.call(name, vector(I16, 2 * self.lanes), first, second)
        # Each 128 bits hold four of `first`, then four of `second`.
        return narrow.shuffled([8 * (i // 4) + i % 4 + 4 * member for i in range(self.lanes) for member in range(2)])


class Vnni(Avx):
    """`vpdpwssd` multiplies and adds in one instruction."""

    def dot(self, sums: Value, operand: Value, weights: Value) -> Value:
        name = f"llvm.x86.avx512.vpdpwssd.{32 * self.lanes}"
        return sums.code.call(name, sums.type, sums, operand, weights.broadcast(self.lanes).view(I16))


class Neon(Generic):
    """`smlal` and `smlal2` multiply the halves of a vector, each by one lane of another."""

    def operand(self, pairs: Value) -> Value:
        return pairs.shuffled([2 * lane + member for member in range(2) for lane in range(self.lanes)])

    def dot(self, sums: Value, operand: Value, weights: Value) -> Value:
        for member in range(2):
            half = operand.shuffled(range(member * self.lanes, (member + 1) * self.lanes))
            weight = weights.view(I16).shuffled([member] * self.lanes)
            sums += sums.code.call("llvm.aarch64.neon.smull.v4i32", sums.type, half, weight)
        return sums


def instructions_for(target: Target) -> Generic:
    kinds = {"avx512-vnni": Vnni, "avx512": Avx, "avx2-vnni": Vnni, "avx2": Avx, "neon": Neon, "generic": Generic}
    return kinds[target.name](target.lanes)
