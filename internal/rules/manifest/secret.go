package manifest

import (
	"encoding/base64"
	"maps"
	"slices"
)

// FoldStringData moves a Secret's stringData into its data, as the API server does. No way of applying can remove a key
// that was written as stringData. A Secret in the wrong shape is left for the API server to refuse.
func FoldStringData(secret Object) {
	texts := Map(secret.Object, "stringData")
	data, dataIsMap := secret.Object["data"].(map[string]any)
	if texts == nil || !dataIsMap && secret.Object["data"] != nil {
		return
	}
	folded := map[string]any{}
	maps.Copy(folded, data)
	for key, value := range texts {
		text, isText := value.(string)
		if !isText && value != nil {
			return
		}
		folded[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	secret.Object["data"] = folded
	delete(secret.Object, "stringData")
}

// DroppedTexts lists the keys of an earlier Secret's stringData that a tidied one no longer has.
func DroppedTexts(earlier, secret Object) []string {
	keys := slices.Sorted(maps.Keys(Map(earlier.Object, "stringData")))
	return slices.DeleteFunc(keys, func(key string) bool { return Map(secret.Object, "data")[key] != nil })
}

// GaveText reports whether a key of a live Secret is as an earlier manifest's stringData had it.
func GaveText(earlier, live Object, key string) bool {
	text, had := Map(earlier.Object, "stringData")[key].(string)
	sameValue := base64.StdEncoding.EncodeToString([]byte(text)) == String(live.Object, "data", key)
	return had && sameValue && RefOf(earlier).Key() == RefOf(live).Key()
}

// WithKeysOf is a copy of a tidied Secret that also has some keys of the live one.
func WithKeysOf(secret, live Object, keys []string) Object {
	data := map[string]any{}
	maps.Copy(data, Map(secret.Object, "data"))
	for _, key := range keys {
		data[key] = Map(live.Object, "data")[key]
	}
	secret = secret.DeepCopy()
	secret.Object["data"] = data
	return secret
}
