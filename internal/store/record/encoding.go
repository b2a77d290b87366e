package record

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"strconv"

	"github.com/klauspost/compress/gzip"
	core "k8s.io/api/core/v1"
)

// Encode writes Helm's format: JSON, gzip, base64. It spends time on compression only where the record needs it to fit.
func Encode(content *Release) ([]byte, error) {
	plain, err := json.Marshal(content)
	if err != nil {
		return nil, fmt.Errorf("encoding the record: %w", err)
	}
	if encoded := compress(plain, gzip.DefaultCompression); len(encoded) < core.MaxSecretSize*9/10 {
		return encoded, nil
	}
	return compress(plain, gzip.BestCompression), nil
}

func compress(plain []byte, level int) []byte {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, level) // the level is valid, and a buffer takes every write
	_, _ = writer.Write(plain)
	_ = writer.Close()
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes())
}

// Decode reads a record's Secret.
func Decode(secret *core.Secret) (*Release, error) {
	content, err := decode(secret.Data["release"])
	if err != nil || content.Info == nil {
		return nil, fmt.Errorf("the Secret %s is not a readable Helm release; restore it or delete it", secret.Name)
	}
	content.Labels = maps.Clone(secret.Labels)
	for _, label := range SystemLabels() {
		delete(content.Labels, label)
	}
	return content, nil
}

func decode(encoded []byte) (*Release, error) {
	data, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return nil, err
	}
	if reader, err := gzip.NewReader(bytes.NewReader(data)); err == nil { // very old records are not compressed
		data, err = io.ReadAll(reader)
		if err != nil {
			return nil, err
		}
	}
	content := &Release{}
	return content, json.Unmarshal(data, content)
}

// fill writes the content into the Secret, with Helm's labels. Any other data stays: a journal may be there too.
func fill(secret *core.Secret, content *Release) error {
	data, err := Encode(content)
	if err != nil {
		return err
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data["release"] = data
	maps.Copy(secret.Labels, content.Labels)
	secret.Labels["name"] = content.Name
	secret.Labels["owner"] = "helm"
	secret.Labels["status"] = content.Info.Status.String()
	secret.Labels["version"] = strconv.Itoa(content.Version)
	return nil
}
