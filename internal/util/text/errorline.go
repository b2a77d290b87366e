package text

import "regexp"

var errorLabel = regexp.MustCompile(`(?m)(^|: )(?:Error: )+`)

// ErrorLine is a message as a command prints it. It has the label "Error:" once, even if it quotes another program.
func ErrorLine(message string) string { return "Error: " + errorLabel.ReplaceAllString(message, "$1") }
