"""A thin layer over llvmlite's IR builder, so that the kernel reads as ordinary arithmetic and loops.

Nothing here computes: `a + b` emits an instruction, and the body of `for i in code.loop(n)` runs once in Python
to emit a loop. Python's own `range` and `if` are decided while the code is built.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from llvmlite import ir

I1, I8, I16, I32, I64 = map(ir.IntType, (1, 8, 16, 32, 64))
F32, POINTER = ir.FloatType(), ir.PointerType()
COPIED_AT_ONCE = 64  # bytes

type Type = Any
type Index = Value | int
type Operand = Value | int | float


def vector(element: Type, count: int) -> Type:
    return ir.VectorType(element, count)


class Value:
    """An integer or float, or a vector of them. Integers are signed, and wrap around."""

    def __init__(self, code: Code, value: Any) -> None:
        self.code, self.ir, self.type = code, value, value.type
        self.element = getattr(self.type, "element", self.type)
        self.count: int = getattr(self.type, "count", 1)

    def like(self, other: Operand) -> Value:
        """A number or a scalar, in this value's type."""
        if not isinstance(other, Value):
            return self.code.constant(self.type, other)
        return other.broadcast(self.count) if other.count < self.count else other

    def _with_element(self, element: Type) -> Type:
        return vector(element, self.count) if self.count > 1 else element

    def _binary(self, name: str, other: Operand) -> Value:
        emit = getattr(self.code.builder, f"f{name}" if self.element == F32 else name)
        return Value(self.code, emit(self.ir, self.like(other).ir))

    def _compare(self, operator: str, other: Operand) -> Value:
        emit = self.code.builder.fcmp_ordered if self.element == F32 else self.code.builder.icmp_signed
        return Value(self.code, emit(operator, self.ir, self.like(other).ir))

    def _intrinsic(self, name: str, *others: Operand, flags: Sequence[str] = ()) -> Value:
        operands = [self, *map(self.like, others)]
        return self.code.call(f"llvm.{name}.{_suffix(self.type)}", self.type, *operands, flags=flags)

    def __add__(self, other: Operand) -> Value:
        return self._binary("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self._binary("sub", other)

    def __rsub__(self, other: Operand) -> Value:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Value:
        return self._binary("mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __rtruediv__(self, other: Operand) -> Value:
        return self.like(other)._binary("div", self)

    def __floordiv__(self, other: Index) -> Value:
        """Of values that are not negative, as is %."""
        return self._binary("udiv", other)

    def __mod__(self, other: Index) -> Value:
        return self._binary("urem", other)

    def __and__(self, other: Index) -> Value:
        return self._binary("and_", other)

    def __or__(self, other: Index) -> Value:
        return self._binary("or_", other)

    def __lshift__(self, bits: Index) -> Value:
        return self._binary("shl", bits)

    def __rshift__(self, bits: Index) -> Value:
        return self._binary("ashr", bits)

    def __lt__(self, other: Operand) -> Value:
        return self._compare("<", other)

    def __le__(self, other: Operand) -> Value:
        return self._compare("<=", other)

    def __gt__(self, other: Operand) -> Value:
        return self._compare(">", other)

    def __ge__(self, other: Operand) -> Value:
        return self._compare(">=", other)

    def __bool__(self) -> bool:
        raise TypeError("This value is known only when the kernel runs. Use Code.when.")

    def __abs__(self) -> Value:
        return self._intrinsic("fabs") if self.element == F32 else self.max(0 - self)

    def min(self, other: Operand) -> Value:
        return (
            self._intrinsic("minnum", other, flags=["nnan"]) if self.element == F32 else self._intrinsic("smin", other)
        )

    def max(self, other: Operand) -> Value:
        return (
            self._intrinsic("maxnum", other, flags=["nnan"]) if self.element == F32 else self._intrinsic("smax", other)
        )

    def reduced(self, operation: Literal["min", "max"]) -> Value:
        """Over the lanes of a vector of floats."""
        return self.code.call(f"llvm.vector.reduce.f{operation}.{_suffix(self.type)}", F32, self, flags=["nnan"])

    def clip(self, low: Operand, high: Operand) -> Value:
        return self.max(low).min(high)

    def saturating_add(self, other: Value) -> Value:
        return self._intrinsic("sadd.sat", other)

    def sqrt(self) -> Value:
        return self._intrinsic("sqrt")

    def with_sign_of(self, other: Value) -> Value:
        return self._intrinsic("copysign", other)

    def multiply_add(self, factor: Operand, term: Operand) -> Value:
        """Fused where the processor can, so the last bit may differ between processors."""
        return self._intrinsic("fmuladd", factor, term)

    def to_float(self) -> Value:
        return Value(self.code, self.code.builder.sitofp(self.ir, self._with_element(F32)))

    def rounded(self) -> Value:
        """To the nearest 32-bit integer."""
        integers = self._with_element(I32)
        return self.code.call(f"llvm.lrint.{_suffix(integers)}.{_suffix(self.type)}", integers, self)

    def resized(self, element: Type) -> Value:
        """As integers of another width."""
        emit = self.code.builder.sext if element.width > self.element.width else self.code.builder.trunc
        return Value(self.code, emit(self.ir, self._with_element(element)))

    def view(self, element: Type) -> Value:
        """The same bits, as other elements."""
        count = self.count * _bits(self.element) // _bits(element)
        return Value(self.code, self.code.builder.bitcast(self.ir, vector(element, count) if count > 1 else element))

    def shuffled(self, order: Sequence[int], other: Value | None = None) -> Value:
        """The elements at these places in this vector followed by `other`."""
        mask, second = vector(I32, len(order))(list(order)), self if other is None else other
        return Value(self.code, self.code.builder.shuffle_vector(self.ir, second.ir, mask))

    def broadcast(self, count: int) -> Value:
        first = self.code.builder.insert_element(vector(self.type, count)(ir.Undefined), self.ir, I32(0))
        return Value(self.code, first).shuffled([0] * count)


class Pointer:
    """An address that moves in elements, as in C."""

    def __init__(self, code: Code, value: Any, element: Type) -> None:
        self.code, self.ir, self.element = code, value, element

    def __add__(self, offset: Index) -> Pointer:
        moved = self.code.builder.gep(self.ir, [self.code.index(offset).ir], source_etype=self.element)
        return Pointer(self.code, moved, self.element)

    def view(self, element: Type) -> Pointer:
        return Pointer(self.code, self.ir, element)

    def load(self, count: int = 1) -> Value:
        kind = vector(self.element, count) if count > 1 else self.element
        return Value(self.code, self.code.builder.load(self.ir, typ=kind, align=1))

    def store(self, value: Value | Pointer) -> None:
        self.code.builder.store(value.ir, self.ir, align=1)

    def copy_from(self, source: Pointer, count: Index) -> None:
        """As `memcpy`, which the kernel cannot call: llvmlite's linker reserves no room for an outside address."""
        if isinstance(count, int):
            return self.store(source.load(count))
        if "copy" not in self.code.module.globals:
            _define_copy(self.code.module)
        return self.code.run("copy", self, source, count * (_bits(self.element) // 8))

    def prefetch(self) -> None:
        """Into the second-level cache. Any address is safe."""
        for_reading, locality, of_data = (self.code.constant(I32, number) for number in (0, 2, 1))
        self.code.call("llvm.prefetch.p0", ir.VoidType(), self, for_reading, locality, of_data)


class Variable:
    """Holds a value across loops and branches. LLVM keeps it in a register."""

    def __init__(self, initial: Value) -> None:
        self._code, self._type = initial.code, initial.type
        self._slot = initial.code.stack(initial.type, 1)
        self.value = initial

    @property
    def value(self) -> Value:
        return Value(self._code, self._code.builder.load(self._slot.ir, typ=self._type))

    @value.setter
    def value(self, value: Value) -> None:
        self._slot.store(value)


class Code:
    """A function that is being built. Its arguments are 64-bit integers and pointers, and it returns nothing."""

    def __init__(
        self, module: Any, name: str, pointers: Sequence[Type], integers: int, *, public: bool = False
    ) -> None:
        """`pointers` are the types that the first arguments point to."""
        self.module, self.name = module, name
        function = ir.Function(
            module, ir.FunctionType(ir.VoidType(), [POINTER] * len(pointers) + [I64] * integers), name
        )
        function.linkage = "" if public else "internal"
        function.attributes.add("nounwind")
        function.attributes.add("noinline")  # small functions compile much faster than one large one
        self.pointers = [Pointer(self, *each) for each in zip(function.args, pointers, strict=False)]
        self.integers = [Value(self, argument) for argument in function.args[len(pointers) :]]
        self._prologue, self.builder = (ir.IRBuilder(function.append_basic_block()) for _ in range(2))
        self._prologue.position_before(self._prologue.branch(self.builder.block))

    def __enter__(self) -> Code:
        return self

    def __exit__(self, *_: object) -> None:
        self.builder.ret_void()

    def constant(self, kind: Type, number: float) -> Value:
        return Value(self, kind(number))

    def index(self, number: Index) -> Value:
        return number if isinstance(number, Value) else self.constant(I64, number)

    def stack(self, element: Type, count: int) -> Pointer:
        slot = self._prologue.alloca(ir.ArrayType(element, count))
        slot.type = POINTER  # llvmlite still gives it a typed pointer
        return Pointer(self, slot, element)

    def call(self, name: str, returns: Type, *arguments: Value | Pointer, flags: Sequence[str] = ()) -> Value:
        """A function of this module, or one of LLVM's intrinsics."""
        values = [argument.ir for argument in arguments]
        signature = ir.FunctionType(returns, [value.type for value in values])
        function = self.module.globals.get(name) or ir.Function(self.module, signature, name)
        return Value(self, self.builder.call(function, values, fastmath=flags))

    def run(self, name: str, *arguments: Index | Pointer) -> None:
        """Call a function that another `Code` built."""
        self.call(name, ir.VoidType(), *(self.index(a) if isinstance(a, int) else a for a in arguments))

    def loop(self, start: Index, stop: Index, step: int = 1) -> Iterator[Value]:
        """As `range`, when the kernel runs."""
        counter = Variable(self.index(start))
        for _ in self.repeat(lambda: counter.value < stop):
            yield (index := counter.value)
            counter.value = index + step

    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        """As `while condition()`, when the kernel runs."""
        test, body, after = (self.builder.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(condition().ir, body, after)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test)
        self.builder.position_at_end(after)

    def each(self, count: int, *, unroll_up_to: int) -> Iterator[Index]:
        """`range(count)`, unrolled if it is short."""
        return iter(range(count)) if count <= unroll_up_to else self.loop(0, count)

    def when(self, condition: Value) -> contextlib.AbstractContextManager[object]:
        return self.builder.if_then(condition.ir)

    def either(self, condition: Value, first: Pointer, second: Pointer) -> Pointer:
        return Pointer(self, self.builder.select(condition.ir, first.ir, second.ir), first.element)


def _define_copy(module: Any) -> None:
    with Code(module, "copy", [I8, I8], 1) as code:
        (target, source), (size,) = code.pointers, code.integers
        with code.when(size < COPIED_AT_ONCE):
            for offset in code.loop(0, size):
                (target + offset).copy_from(source + offset, 1)
        with code.when(size >= COPIED_AT_ONCE):
            for offset in code.loop(0, size, COPIED_AT_ONCE):
                offset = offset.min(size - COPIED_AT_ONCE)  # the last piece overlaps the one before
                (target + offset).copy_from(source + offset, COPIED_AT_ONCE)


def _bits(element: Type) -> int:
    return 32 if element == F32 else element.width


def _suffix(kind: Type) -> str:
    """How an intrinsic's name spells a type."""
    return f"v{kind.count}{kind.element.intrinsic_name}" if isinstance(kind, ir.VectorType) else kind.intrinsic_name
