"""The child process of cmdstan.py: compile a program unless it is cached, sample, and overwrite the request file."""

import hashlib
import os
import pickle
import platform
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import cmdstanpy
from filelock import FileLock


def executable(program: str, programs: Path, cache: Path, scratch: Path) -> Path:
    """The compiled program. Of workers that start together one compiles, and the rest wait for it.

    It is built from a copy of the sources, which may be read-only, and enters the cache by a rename, so a build that
    is killed leaves nothing that looks finished. If the cache cannot be written, it is built for this run alone.
    """
    sources = sorted(programs.glob("*.stan"))
    toolchain = (cmdstanpy.cmdstan_path(), cmdstanpy.cmdstan_version(), platform.machine(), platform.libc_ver())
    digest = hashlib.sha256(repr(toolchain).encode() + b"".join(source.read_bytes() for source in sources))
    cached = cache / digest.hexdigest()[:16] / (program + (".exe" if os.name == "nt" else ""))
    if cached.exists():
        return cached
    try:
        cached.parent.mkdir(parents=True, exist_ok=True)
        # One lock for all programs, since a first build also writes into CmdStan's own folder.
        with FileLock(cached.parent / "build.lock"):
            if not cached.exists():
                partial = shutil.copy(_compile(program, sources, scratch), cached.with_suffix(".partial"))
                os.replace(partial, cached)
        return cached
    except OSError:
        return _compile(program, sources, scratch)


def _compile(program: str, sources: list[Path], scratch: Path) -> Path:
    build = Path(tempfile.mkdtemp(dir=scratch))
    for source in sources:
        shutil.copyfile(source, build / source.name)
    return Path(cmdstanpy.compile_stan_file(build / f"{program}.stan"))


def sample(request: dict[str, Any], scratch: Path) -> dict[str, Any]:
    model = cmdstanpy.CmdStanModel(
        exe_file=executable(request["program"], request["programs"], request["cache"], scratch)
    )
    settings = request["settings"]
    fit = model.sample(
        request["data"],
        chains=request["chains"],
        seed=request["seed"],
        iter_warmup=settings["warmup"],
        iter_sampling=settings["samples"],
        adapt_delta=settings["target_acceptance"],
        output_dir=scratch,
        show_progress=False,
    )
    summary = fit.summary()
    summary = summary[summary.index.str.replace(r"\[.*", "", regex=True).isin(request["variables"])]
    return {
        "draws": {name: fit.stan_variable(name) for name in request["variables"]},
        "r_hat": float(summary["R_hat"].max(skipna=False)),
        "effective_sample_size": float(summary["ESS_bulk"].min(skipna=False)),
        "divergences": int(fit.method_variables()["divergent__"].sum()),
    }


if __name__ == "__main__":
    exchange = Path(sys.argv[1])
    exchange.write_bytes(pickle.dumps(sample(pickle.loads(exchange.read_bytes()), exchange.parent)))
