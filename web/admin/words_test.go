package admin

import (
	"testing"

	"vendloop/web/internal/ui/uitest"
)

func TestEveryPhraseHasItsChinese(t *testing.T) { uitest.CheckWords(t) }

func TestEveryRewordedSentenceIsStillSaid(t *testing.T) { uitest.CheckSentences(t, "../..") }
