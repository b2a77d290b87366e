# These range over maps or keep caches, and still give the same result every time.
decls:
  encoding/json.Unmarshal: false
  (*encoding/json.Decoder).Decode: false
  (*encoding/json.Encoder).Encode: false
