# The check follows calls into the standard library, and takes these for non-deterministic because they allocate or keep a cache.
decls:
  runtime.mallocgc: false
  encoding/json.Unmarshal: false
  (*encoding/json.Decoder).Decode: false
  (*encoding/json.Encoder).Encode: false
  fmt.Fprintf: false
  # These range over a map, and their results do not depend on the order.
  maps.Copy: false
  maps.Equal: false
