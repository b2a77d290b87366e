package merge

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// Schema says by which key each list of a kind is merged. The zero Schema is for a kind that has no Go type, such as a
// custom resource: its maps are merged, and its lists are replaced. So are the fields that a Go type does not have.
type Schema struct {
	known strategicpatch.LookupPatchMeta
}

// SchemaOf reads the schema from the tags of a kind's Go type.
func SchemaOf(typed runtime.Object) (Schema, error) {
	known, err := strategicpatch.NewPatchMetaFromStruct(typed)
	return Schema{known}, err
}

// Name implements strategicpatch.LookupPatchMeta.
func (s Schema) Name() string { return "object" }

// LookupPatchMetadataForStruct implements strategicpatch.LookupPatchMeta.
func (s Schema) LookupPatchMetadataForStruct(
	field string,
) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	inner, how := s.lookUp(strategicpatch.LookupPatchMeta.LookupPatchMetadataForStruct, field)
	return inner, how, nil
}

// LookupPatchMetadataForSlice implements strategicpatch.LookupPatchMeta.
func (s Schema) LookupPatchMetadataForSlice(
	field string,
) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	inner, how := s.ofList(field)
	return inner, how, nil
}

func (s Schema) ofMap(field string) Schema {
	inner, _ := s.lookUp(strategicpatch.LookupPatchMeta.LookupPatchMetadataForStruct, field)
	return inner
}

func (s Schema) ofList(field string) (Schema, strategicpatch.PatchMeta) {
	return s.lookUp(strategicpatch.LookupPatchMeta.LookupPatchMetadataForSlice, field)
}

type lookup func(
	strategicpatch.LookupPatchMeta, string,
) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error)

func (s Schema) lookUp(find lookup, field string) (Schema, strategicpatch.PatchMeta) {
	if s.known == nil {
		return Schema{}, strategicpatch.PatchMeta{}
	}
	inner, how, err := find(s.known, field)
	if err != nil {
		return Schema{}, strategicpatch.PatchMeta{}
	}
	return Schema{inner}, how
}
