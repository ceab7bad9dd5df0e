"""The exceptions for which Python has no fitting class of its own."""


class NotFoundError(RuntimeError, LookupError):
    """There is no such operator, dispatch key or device type."""


class ManifestError(ValueError):
    """The manifest cannot be read, or has mistakes."""


class PluginError(RuntimeError):
    """A plugin did not load, or broke the rules of the plugin ABI."""


class DataDependentError(RuntimeError):
    """The answer depends on data that a fake tensor lacks, or on a symbolic size."""


class OpyardWarning(UserWarning):
    """A warning from the runtime or from a plugin."""


for _class in (NotFoundError, ManifestError, PluginError, DataDependentError, OpyardWarning):
    _class.__module__ = "opyard"

_DEBIAN_PACKAGES = {
    "libOpenCL.so": "ocl-icd-libopencl1",
    "libclblast.so": "libclblast-dev",
    "libdnnl.so": "libdnnl-dev",
    "libfmt.so": "libfmt-dev",
    "libgomp.so": "libgomp1",
    "libisal.so": "libisal-dev",
    "libspdlog.so": "libspdlog-dev",
    "libtomlplusplus.so": "libtomlplusplus-dev",
}


def advise_on_system_package(error: Exception) -> None:
    """Adds a note if the dynamic linker missed a library that opyard was built against."""
    before, missed, _ = str(error).partition(": cannot open shared object file")
    library = before.rpartition(" ")[2]
    for start, package in _DEBIAN_PACKAGES.items():
        if missed and library.startswith(start):
            error.add_note(
                f"opyard needs the system library {library}. On Debian: apt-get install {package}\n"
                "If that gives another version, build opyard on this system."
            )
