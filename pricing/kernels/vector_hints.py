"""A Numba pipeline that gives LLVM two hints, on our functions alone.

LLVM prefers 256-bit vectors even where 512 exist, and does not interleave a loop as long as a
polynomial's, which then waits on its own chain of dependent instructions.
"""

from typing import Any

from llvmlite import ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from pricing.kernels.linking import OptimisedPipeline

INTERLEAVE = 4


class _HintedLower(Lower):  # type: ignore[misc]
    def post_lower(self) -> None:
        super().post_lower()
        # llvmlite's own add() admits only attributes without a value.
        set.add(self.function.attributes, '"prefer-vector-width"="512"')
        hint = self.module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(INTERLEAVE)])
        for header in compute_cfg_from_blocks(self.blocks).loops():
            loop_id = self.module.add_metadata([f"loop {header}"])
            loop_id.operands = (loop_id, hint)  # LLVM knows a loop's node by its pointing to itself
            for block in self.function.blocks:
                if block.is_terminated and list(block.terminator.operands) == [self.blkmap[header]]:
                    block.terminator.set_metadata("llvm.loop", loop_id)


@register_pass(mutates_CFG=True, analysis_only=False)
class _HintedLowering(NativeLowering):  # type: ignore[misc]
    _name = "piterbarg_hinted_lowering"
    lowering_class = _HintedLower


class VectorPipeline(OptimisedPipeline):
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_HintedLowering if step is NativeLowering else step, description) for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
