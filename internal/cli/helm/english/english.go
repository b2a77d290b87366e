// Package english keeps kubectl's code from unpacking its translations as the program starts, which would cost every
// command about 15 ms. Helm's commands link that code, and show none of its texts.
//
// This has to be a package of its own. Go starts packages in the order of their paths, as far as their imports allow.
package english

import "k8s.io/kubectl/pkg/util/i18n"

func init() {
	_ = i18n.SetLoadTranslationsFunc(func() error { return nil }) // if it comes too late, only the time is lost
}
