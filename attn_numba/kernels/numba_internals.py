"""Every use of numba-cuda's extension and private APIs, so that there is one file to mend when they move.

The simulator needs only `DEVICE_ARRAY_CLASS` and `host_internals`, which work with plain Numba too.
"""

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import config, cuda

if TYPE_CHECKING:
    from attn_numba.kernels.ptx.instruction import Instruction, Operand

HAS_NUMBA_CUDA = getattr(cuda, "implementation", None) == "NVIDIA"
DEVICE_ARRAY_CLASS: type = getattr(cuda.devicearray, "FakeCUDAArray" if config.ENABLE_CUDASIM else "DeviceNDArray")

# For each PTX register type: Numba's name for it, LLVM's type, and its letter in an inline-assembly constraint.
_REGISTERS = {
    "u32": ("uint32", ir.IntType(32), "r"),
    "s32": ("int32", ir.IntType(32), "r"),
    "u64": ("uint64", ir.IntType(64), "l"),
    "f32": ("float32", ir.FloatType(), "f"),
}


def jit(**options: Any) -> Any:
    """`cuda.jit`, with line information. NUMBA_ENABLE_CUDASIM swaps in a decorator that refuses most options."""
    if config.ENABLE_CUDASIM:
        return cuda.jit(device=options.get("device", False))
    return cuda.jit(lineinfo=True, **options)


def register_instruction(function: Callable[..., Any], ptx: "Instruction") -> None:
    """Teach Numba to compile calls of `function` as the inline assembly `ptx`."""
    if not HAS_NUMBA_CUDA or config.ENABLE_CUDASIM:
        return
    from numba.cuda.extending import lower_builtin, type_callable
    from numba.cuda.typing.templates import Signature

    parameters = inspect.signature(function)

    def typer(*given: Any, **named: Any) -> Any:
        bound = parameters.bind(*given, **named).arguments
        returns = _numba_type("result", ptx.result, None) if ptx.result else cuda.types.void
        takes = [_numba_type(name, ptx.operands[name], given_type) for name, given_type in bound.items()]
        return Signature(returns, takes, recvr=None)

    vars(typer)["__signature__"] = parameters
    type_callable(function)(lambda typing_context: typer)
    lower_builtin(function, cuda.types.VarArg(cuda.types.Any))(lambda *lowering: _emit(ptx, *lowering))


def _numba_type(name: str, operand: "Operand", given: Any) -> Any:
    """The type that Numba casts an argument to."""
    types = cuda.types
    element = getattr(types, _REGISTERS[operand.type][0])
    if operand.form == "scalar":
        return element
    if operand.form == "tuple":
        return types.UniTuple(element, operand.count)
    if operand.form == "address" and given == _by_value_type():
        return given
    if not isinstance(given, types.Array):
        raise TypeError(f"{name} must be an array, not {given}")
    if operand.form == "array" and (given.dtype, given.layout) != (element, "C"):
        raise TypeError(f"{name} must be a local array of {operand.count} {element}, not {given}")
    return given


def _emit(ptx: "Instruction", context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> Any:
    """LLVM numbers the outputs first, then the inputs. An array's elements are both, tied to each other."""
    registers: dict[str, list[str]] = {}
    outputs: list[tuple[Any, str]] = []  # LLVM type, constraint
    inputs: list[tuple[Any, str]] = []  # value, constraint
    slots = []  # where the arrays' elements go back to

    def add_outputs(name: str, operand: "Operand") -> range:
        _, llvm_type, letter = _REGISTERS[operand.type]
        numbers = range(len(outputs), len(outputs) + operand.count)
        outputs.extend([(llvm_type, f"={letter}")] * operand.count)
        registers[name] = [f"${number}" for number in numbers]
        return numbers

    def data(array_type: Any, array: Any) -> Any:
        if array_type == _by_value_type():
            return array
        return context.make_array(array_type)(context, builder, array).data

    given = list(zip(ptx.operands.items(), signature.args, args, strict=True))
    results = add_outputs("result", ptx.result) if ptx.result else range(0)
    for (name, operand), numba_type, value in given:
        if operand.form == "array":
            for i, number in enumerate(add_outputs(name, operand)):
                slot = builder.gep(data(numba_type, value), [ir.IntType(32)(i)])
                slots.append((slot, number))
                inputs.append((builder.load(slot), str(number)))
    for (name, operand), numba_type, value in given:
        if operand.form == "array":
            continue
        if operand.form == "tuple":
            values = [builder.extract_value(value, i) for i in range(operand.count)]
        elif operand.form == "address":
            values = [builder.ptrtoint(data(numba_type, value), ir.IntType(64))]
        else:
            values = [value]
        registers[name] = [f"${len(outputs) + len(inputs) + i}" for i in range(len(values))]
        inputs.extend((value, _REGISTERS[operand.type][2]) for value in values)

    types = [llvm_type for llvm_type, _ in outputs]
    returns = ir.LiteralStructType(types) if len(types) > 1 else types[0] if types else ir.VoidType()
    constraints = [constraint for _, constraint in outputs + inputs] + ([] if ptx.pure else ["~{memory}"])
    values = [value for value, _ in inputs]
    function_type = ir.FunctionType(returns, [value.type for value in values])
    returned = builder.asm(function_type, ptx.render(registers), ",".join(constraints), values, not ptx.pure)

    def output(number: int) -> Any:
        return builder.extract_value(returned, number) if len(outputs) > 1 else returned

    for slot, number in slots:
        builder.store(output(number), slot)
    if not ptx.result:
        return context.get_dummy_value()
    if ptx.result.form == "tuple":
        return context.make_tuple(builder, signature.return_type, [output(number) for number in results])
    return output(0)


def serves_any_layout(kernel: Any) -> bool:
    """Whether it was declared by `strided_kernel`, and so reads its arrays' strides even if they are contiguous."""
    return hasattr(kernel.py_func, "any_layout")


def argument_types(kernel: Any, args: Sequence[Any]) -> tuple[Any, ...]:
    """Numba's types for a launch. All arrays count as contiguous or none does, so two compiles serve every mix."""
    from numba.cuda.np.numpy_support import from_dtype

    contiguous = all(is_contiguous(arg) for arg in args if getattr(arg, "shape", ()))
    layout = "C" if contiguous and not serves_any_layout(kernel) else "A"

    def type_of(arg: Any) -> Any:
        if arg is None:
            return cuda.types.none
        if isinstance(arg, tuple):
            return cuda.types.BaseTuple.from_types([type_of(field) for field in arg], type(arg))
        if hasattr(arg, "encode"):
            return _by_value_type()
        if getattr(arg, "shape", ()):
            return cuda.types.Array(from_dtype(arg.dtype), len(arg.shape), layout)
        return from_dtype(np.asarray(arg).dtype)

    return tuple(map(type_of, args))


def _by_value_type() -> Any:
    """A tensor map among the kernel's parameters: to Numba a pointer, which `_pass_by_value` then redeclares."""
    return cuda.types.CPointer(cuda.types.UniTuple(cuda.types.uint64, 16))


def _pass_by_value(function: Any) -> None:
    """What `const __grid_constant__ CUtensorMap` does in C++: no copy to the GPU, and no memory to keep alive."""
    pointer, module = ir.ArrayType(ir.IntType(64), 16).as_pointer(), function.module
    positions = [ir.IntType(32)(i) for i, arg in enumerate(function.args, start=1) if arg.type == pointer]
    for position in positions:
        attributes = function.args[position.constant - 1].attributes
        attributes._known = {"byval": False}  # NVVM reads LLVM 7, where this attribute names no type
        attributes.add("byval")
        attributes.align = 64
    if positions:
        module.add_named_metadata("nvvm.annotations", [function, "grid_constant", module.add_metadata(positions)])


def is_contiguous(array: Any) -> bool:
    expected = array.dtype.itemsize
    for size, stride in zip(reversed(array.shape), reversed(array.strides), strict=True):
        if size > 1 and stride != expected:
            return False
        expected *= size
    return True


def array_parameters(array: Any) -> list[Any]:
    """The kernel parameters that Numba turns one array argument into. The array itself stands for its address."""
    meminfo = parent = 0
    before, after = (meminfo, parent, array.size, array.dtype.itemsize), (*array.shape, *array.strides)
    return [*map(np.int64, before), array, *map(np.int64, after)]


def limit_dynamic_shared(kernel: Any, limit: Callable[[int, int], int]) -> None:
    """Set the most dynamic shared memory of all that Numba has compiled from `kernel`, and of all that it will.

    `limit` takes the static bytes of one compiled kernel, and the bytes that the card has for a block.
    """
    if not HAS_NUMBA_CUDA or config.ENABLE_CUDASIM:
        return
    from numba.cuda.cudadrv import driver

    def apply(compiled: Any) -> None:
        function = compiled._codelibrary.get_cufunc()
        most = limit(function.attrs.shared, function.device.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
        attribute = driver.binding.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        driver.driver.cuKernelSetAttribute(attribute, most, function.handle, function.device.id)

    def add_overload(compiled: Any, types: tuple[Any, ...]) -> None:
        apply(compiled)
        type(kernel).add_overload(kernel, compiled, types)

    def specialize(*args: Any) -> Any:  # `forall` launches a dispatcher of its own
        specialized = type(kernel).specialize(kernel, *args)
        if "add_overload" not in vars(specialized):
            limit_dynamic_shared(specialized, limit)
        return specialized

    for compiled in vars(kernel)["overloads"].values():  # on the simulator, the attribute lists its own too
        if hasattr(compiled, "launch"):  # not compiled as a device function
            apply(compiled)
    for specialized in kernel.specializations.values():
        limit_dynamic_shared(specialized, limit)
    kernel.add_overload, kernel.specialize = add_overload, specialize


def compile_ptx(kernel: Any, args: Sequence[Any], capability: tuple[int, int]) -> str:
    """The PTX of a `@cuda.jit` kernel for arguments like these. Needs no GPU."""
    return compile_typed(kernel, argument_types(kernel, args), capability)


def compile_typed(kernel: Any, types: tuple[Any, ...], capability: tuple[int, int]) -> str:
    return _compile(kernel, types, capability).get_asm_str(cc=_target(capability))


def compile_linked(kernel: Any, types: tuple[Any, ...], capability: tuple[int, int]) -> str:
    """PTX with line information, and with the C++ that Numba links in for such things as float16 arithmetic."""
    with_lines = SimpleNamespace(py_func=kernel.py_func, targetoptions={**kernel.targetoptions, "lineinfo": True})
    library = _compile(with_lines, types, capability)
    plain = library.get_asm_str(cc=_target(capability))
    if not library._linking_files:
        return plain
    linked = _compile(with_lines, types, capability, lto=True).get_lto_ptx(cc=_target(capability)).rstrip("\0")
    version = re.compile(r"^\.version .*", re.MULTILINE)  # the linker may be newer than the assembler
    return version.sub(version.findall(plain)[0], linked)


def compile_cubin(kernel: Any, types: tuple[Any, ...], capability: tuple[int, int]) -> tuple[bytes, str]:
    """A kernel's machine code for these `argument_types`, and its name there. Needs no GPU and no nvcc."""
    # As in a plain launch, link-time optimisation is on. Without it the linker ignores setmaxnreg, and
    # CUDA 13.0's also ignores the alignment of dynamic shared memory.
    library = _compile(kernel, types, capability, lto=bool(kernel.targetoptions.get("lto")))
    return bytes(library.get_cubin(cc=_target(capability)).code), library._entry_name


def _target(capability: tuple[int, int]) -> tuple[int, int, str]:
    return (*capability, "a" if capability == (9, 0) else "")  # Hopper's own instructions need sm_90a


def _compile(kernel: Any, types: tuple[Any, ...], capability: tuple[int, int], lto: bool = False) -> Any:
    from numba.cuda.compiler import _compile_pyfunc_with_fixup
    from numba.cuda.core.compiler_lock import global_compiler_lock

    options = {name: kernel.targetoptions.get(name) for name in ("lineinfo", "fastmath", "launch_bounds")}
    with global_compiler_lock, _pretend_device(capability):
        library, _ = _compile_pyfunc_with_fixup(
            kernel.py_func, types, device=False, abi="numba", cc=capability, lto=lto, **options
        )
    library._lto = lto
    _pass_by_value(library.get_function(library._entry_name))
    # Line numbers need no notes on where each variable lives, and NVVM 13.0 fails on those of some large kernels. The
    # teaching kernels keep theirs, so that they compile just as a plain launch would have them.
    if serves_any_layout(kernel):
        library._llvm_strs = [re.sub(r'.*call void @"llvm\.dbg\..*', "", module) for module in library.llvm_strs]
    return library


@contextmanager
def _pretend_device(capability: tuple[int, int]) -> Iterator[None]:
    """Compiling a call to a device function asks which GPU is current, though any will do."""
    from numba.cuda import dispatcher

    real = dispatcher.get_current_device
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=capability)
    try:
        yield
    finally:
        dispatcher.get_current_device = real


def host_internals(
    device_array: type,
    get_device: Callable[..., Any],
    driver_function: Callable[[str], Any],
    ensure_context: Callable[[], Any],
    define_kernel: Callable[[str, dict[str, Any]], None],
    compile_core: Callable[..., Any],
) -> list[tuple[Any, dict[str, Any]]]:
    """Where Numba's host code goes to the GPU other than by a public function: objects, and the attributes to set.

    `driver_function` is called only if there is no driver to ask. The last two are how Numba builds a ufunc.
    """
    if config.ENABLE_CUDASIM:
        return []
    from numba.cuda import deviceufunc, vectorizers
    from numba.cuda.cudadrv import devicearray, devices, driver

    look_up = driver.Driver.__getattr__

    def look_up_or_refuse(self: Any, name: str) -> Any:
        try:
            return look_up(self, name)
        except cuda.CudaSupportError:
            return driver_function(name)

    return [
        (devicearray, {"DeviceNDArray": device_array}),
        (driver.Driver, {"get_device": get_device, "__getattr__": look_up_or_refuse}),
        (devices._runtime, {"ensure_context": ensure_context}),
        (deviceufunc, {"exec": define_kernel}),
        (vectorizers.CUDAVectorize, {"_compile_core": compile_core}),
    ]


def is_redirected() -> bool:
    """Whether Numba's host code goes to the simulator, so that `cuda.to_device` gives nothing that a GPU can use."""
    return cuda.devicearray.DeviceNDArray is not DEVICE_ARRAY_CLASS
