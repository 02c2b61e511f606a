"""The instruction set that code is made for."""

import functools
from dataclasses import dataclass
from pathlib import Path

import llvmlite.binding as llvm


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str  # as LLVM lists them: "+avx2,-avx512f"

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def vector_bytes(self) -> int:
        if self.has("avx512bw"):
            return 64
        return 32 if self.has("avx2") else 16

    @property
    def converts_float16(self) -> bool:
        """Whether there are instructions between float16 and float32."""
        return self.has("f16c") or self.triple.startswith(("aarch64", "arm64"))


@functools.cache
def host() -> Target:
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


@functools.cache
def last_cache_bytes() -> int | None:
    """The L3 cache that one core reaches, if the system tells. `sysconf` would add up those of an AMD's chiplets."""
    size = Path("/sys/devices/system/cpu/cpu0/cache/index3/size")
    return int(size.read_text().strip().removesuffix("K")) * 1024 if size.exists() else None
