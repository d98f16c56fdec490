package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestNoPartOfAPageHidesACharacter(t *testing.T) {
	w := httptest.NewRecorder()
	q := &request{inbox: &inbox{Config: Config{Now: time.Now}}, w: w}
	if err := q.render(http.StatusOK, "error", "a\u202eb", "<b>\u200b"); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"<title>a&lt;U+202E&gt;b", "&lt;b&gt;<mark>&lt;U+200B&gt;</mark>"} {
		if !strings.Contains(w.Body.String(), want) {
			t.Errorf("it lacks %s:\n%s", want, w.Body)
		}
	}
}
