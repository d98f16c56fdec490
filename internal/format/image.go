package format

// ImageKind is the kind of target that points a registry's tag at a digest.
const ImageKind = "oci"

// NoCompareAndSwap is the limitation of a write that rests on what the gateway
// had read, at a target that cannot make the write depend on that.
const NoCompareAndSwap = "no_compare_and_swap"
