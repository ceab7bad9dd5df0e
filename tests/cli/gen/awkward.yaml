# Names and text that mean something to C++.
- func: >
    namespace::delete(int template, int errno, int call, int arg_call, int NULL, int int64_t, int support,
    str text="a\"b\\??/ */\n", bool? linux=None) -> str
  kernels: [{kernel_name: vendor::awkward}]
- func: namespace::a.b_c(str? text, int[]? sizes) -> str?
  kernels: [{kernel_name: vendor::text}]
- func: namespace::a_b.c(str? text, int[]? sizes) -> int[]?
  kernels: [{kernel_name: vendor::sizes}]
