package policy

import (
	"net/url"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// SARIF returns the report in SARIF 2.1.0. A check that was not run is a
// notification and not a result.
func (r *Report) SARIF() ([]byte, error) {
	type object = map[string]any
	var rules, results, notifications []object
	for _, code := range sortedKeys(descriptions) {
		rules = append(rules, object{"id": code, "shortDescription": object{"text": descriptions[code]}})
	}
	for _, f := range r.Findings {
		message := object{"text": strings.TrimSpace(f.Message + ". " + f.Fix)}
		if f.Level == NotRun {
			notifications = append(notifications, object{"associatedRule": object{"id": f.Code}, "level": "note", "message": message})
			continue
		}
		results = append(results, object{
			"ruleId":  f.Code,
			"level":   map[Level]string{Failed: "error", Note: "note"}[f.Level],
			"message": message,
			"locations": []object{{"physicalLocation": object{
				"artifactLocation": object{"uri": fileURI(f.File)},
				"region":           object{"startLine": f.Line},
			}}},
		})
	}
	return json.Marshal(object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs": []object{{
			"tool":        object{"driver": object{"name": "countersign", "rules": rules}},
			"invocations": []object{{"executionSuccessful": true, "toolExecutionNotifications": notifications}},
			"results":     results,
			"properties":  object{"digest": r.Digest, "commit": r.Commit, "modified": r.Modified, "gpp": r.GPP, "profile": r.Profile},
		}},
	}, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
}

func fileURI(path string) string {
	u := url.URL{Path: filepath.ToSlash(filepath.Clean(path))}
	if filepath.IsAbs(path) {
		u.Scheme, u.Path = "file", "/"+strings.TrimPrefix(u.Path, "/")
	}
	return u.String()
}
