"""From the kernel's LLVM module to machine code."""

from typing import Any

from llvmlite import binding as llvm

from snugnet.bayer.kernel.targets import Target

# Hints that change no instruction set. Without the first, LLVM splits `vpdpwssd` into a multiply and an add.
X86_TUNING = ("fast-dpwssd", "fast-variable-crosslane-shuffle", "fast-variable-perlane-shuffle", "fast-vector-fsqrt")


def object_code(module: Any, target: Target, triple: str) -> bytes:
    """A position-independent object file that calls nothing outside itself."""
    if "windows" in triple:
        triple = _as_elf_for_windows(module)
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    features = (*target.features, *X86_TUNING) if target.processor == "x86_64" else target.features
    machine = llvm.Target.from_triple(triple).create_target_machine(
        features=",".join(f"+{name}" for name in features), opt=3, reloc="pic", codemodel="small"
    )
    module.triple, module.data_layout = triple, str(machine.target_data)
    with llvm.create_context() as context, llvm.parse_assembly(str(module), context) as parsed:
        parsed.verify()
        # The code is already vectorised and unrolled as it should be, so a few passes do.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_loop_rotate_pass()
        passes.run(parsed, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        return bytes(machine.emit_object(parsed))


def _as_elf_for_windows(module: Any) -> str:
    """llvmlite links only ELF there, so it is Linux's code, made to keep Windows' rules. Returns its triple."""
    for function in (function for function in module.functions if not function.is_declaration):
        if function.linkage != "internal":
            function.calling_convention = "win64cc"
        # Nothing below the stack pointer is safe, and the stack grows only if each page is touched in turn.
        function.attributes.update(["noredzone", '"probe-stack"="inline-asm"'])
    return "x86_64-unknown-linux-gnu"
