- func: acme::twice.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
  kernels:
    - arg_meta: null
      kernel_name: acme::twice_out
- op: acme::absent.out
  kernels:
    - arg_meta: null
      kernel_name: acme::absent_out
