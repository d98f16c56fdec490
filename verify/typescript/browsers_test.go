package typescript_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/countersign/countersign/internal/testkit/browsertest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A browser is what the scenarios need of Chromium and of Firefox.
type browser interface {
	Open(url string)
	Eval(expression string) string
	Press(selector, keys string)
	Resize(width, height int64, scale float64)
	Screenshot(name string)
	// Choose picks files through an input, and Drop lets go of them over the window's corner.
	Choose(selector string, paths []string)
	Drop(paths []string)
}

// patience is long because it is only ever spent by a test that fails.
const patience = 2 * time.Minute

type chromium struct{ *browsertest.Browser }

func startChromium(t *testing.T) browser { return chromium{browsertest.Start(t)} }

func (c chromium) Choose(selector string, paths []string) {
	c.Do(chromedp.SetUploadFiles(selector, paths))
}

func (c chromium) Drop(paths []string) {
	data := &input.DragData{Items: []*input.DragDataItem{}, Files: paths, DragOperationsMask: 1}
	for _, step := range []input.DispatchDragEventType{"dragEnter", "dragOver", "drop"} {
		testenv.Must(chromedp.Call(c.Context, input.DispatchDragEvent, input.DispatchDragEventParams{Type: step, X: 5, Y: 5, Data: data}))
	}
}

// firefox is driven over WebDriver BiDi. Anything that a page logs as an error fails the test.
type firefox struct {
	t    *testing.T
	conn *websocket.Conn
	tab  string
	id   int
}

type object = map[string]any

// offline keeps Firefox from the network: it resolves no name, and has nothing to send or fetch.
var offline = object{
	"network.dns.disabled":                       true,
	"network.proxy.type":                         0,
	"network.trr.mode":                           5,
	"network.captive-portal-service.enabled":     false,
	"network.connectivity-service.enabled":       false,
	"app.update.disabledForTesting":              true,
	"app.normandy.enabled":                       false,
	"extensions.update.enabled":                  false,
	"extensions.systemAddon.update.enabled":      false,
	"media.gmp-manager.updateEnabled":            false,
	"services.settings.server":                   "data:,#remote-settings-dummy/v1",
	"datareporting.policy.dataSubmissionEnabled": false,
	"datareporting.healthreport.uploadEnabled":   false,
	"datareporting.usage.uploadEnabled":          false,
	"toolkit.telemetry.unified":                  false,
	"browser.aboutwelcome.enabled":               false,
	"browser.startup.homepage_override.mstone":   "ignore",
	"browser.newtabpage.enabled":                 false,
	"browser.region.network.url":                 "",
	"browser.safebrowsing.malware.enabled":       false,
	"browser.safebrowsing.phishing.enabled":      false,
	"dom.push.connection.enabled":                false,
}

func startFirefox(t *testing.T) browser {
	program := testenv.Program(t, "firefox-esr", "/usr/bin/firefox")
	profile := t.TempDir()
	var prefs []byte
	for name, value := range offline {
		prefs = fmt.Appendf(prefs, "user_pref(%q, %s);\n", name, testenv.Must(json.Marshal(value)))
	}
	f := &firefox{t: t}
	f.check(os.WriteFile(filepath.Join(profile, "user.js"), prefs, 0o600))

	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0", "about:blank")
	cmd.Env = append(os.Environ(), "HOME="+profile, "MOZ_CRASHREPORTER_DISABLE=1", "MOZ_REMOTE_SETTINGS_DEVTOOLS=1")
	stderr := testenv.Must(cmd.StderrPipe())
	f.check(cmd.Start())
	drained := make(chan struct{})
	t.Cleanup(func() {
		stop()
		<-drained // its children write to the profile until they have let go of the pipe
		_ = cmd.Wait()
	})
	watchdog := time.AfterFunc(patience, stop)
	address := addressIn(stderr)
	watchdog.Stop()
	go func() {
		_, _ = io.Copy(io.Discard, stderr)
		close(drained)
	}()

	conn, _, err := websocket.Dial(ctx, address+"/session", nil)
	f.check(err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(64 << 20)
	f.conn = conn
	f.call("session.new", object{"capabilities": object{}}, nil)
	f.call("session.subscribe", object{"events": []string{"log.entryAdded"}}, nil)
	var tab struct{ Context string }
	f.call("browsingContext.create", object{"type": "tab"}, &tab)
	f.tab = tab.Context
	return f
}

func addressIn(stderr io.Reader) string {
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if address, ok := strings.CutPrefix(lines.Text(), "WebDriver BiDi listening on "); ok {
			return address
		}
	}
	return ""
}

func (f *firefox) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("firefox: %v", err)
	}
}

// call sends a command, and reads events until its answer comes.
func (f *firefox) call(method string, params object, result any) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	f.id++
	f.check(wsjson.Write(ctx, f.conn, object{"id": f.id, "method": method, "params": params}))
	for {
		var m struct {
			Type, Message string
			Result        json.RawMessage
			Params        struct{ Level, Text string }
		}
		f.check(wsjson.Read(ctx, f.conn, &m))
		switch {
		case m.Type == "error":
			f.t.Fatalf("firefox: %s: %s", method, m.Message)
		case m.Type == "success":
			if result != nil {
				f.check(json.Unmarshal(m.Result, result))
			}
			return
		case m.Params.Level == "error":
			f.t.Errorf("the page reported: %s", m.Params.Text)
		}
	}
}

func (f *firefox) Open(url string) {
	f.call("browsingContext.navigate", object{"context": f.tab, "url": url, "wait": "complete"}, nil)
}

func (f *firefox) evaluate(expression string) object {
	f.t.Helper()
	var answer struct {
		Result           object
		ExceptionDetails struct{ Text string }
	}
	f.call("script.evaluate", object{"expression": expression, "target": object{"context": f.tab}, "awaitPromise": true}, &answer)
	if answer.Result == nil {
		f.t.Fatalf("firefox: %s: %s", expression, answer.ExceptionDetails.Text)
	}
	return answer.Result
}

func (f *firefox) Eval(expression string) string {
	f.t.Helper()
	return fmt.Sprint(f.evaluate("(async () => String(await (" + expression + ")))()")["value"])
}

func (f *firefox) Press(selector, keys string) {
	f.Eval(fmt.Sprintf("document.querySelector(%q).focus()", selector))
	var strokes []object
	for _, key := range keys {
		strokes = append(strokes, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	f.call("input.performActions", object{"context": f.tab, "actions": []object{{"type": "key", "id": "keyboard", "actions": strokes}}}, nil)
}

func (f *firefox) Resize(width, height int64, scale float64) {
	f.call("browsingContext.setViewport", object{"context": f.tab, "viewport": object{"width": width, "height": height}, "devicePixelRatio": scale}, nil)
}

func (f *firefox) Screenshot(name string) {
	if dir := os.Getenv("COUNTERSIGN_SCREENSHOTS"); dir != "" {
		var png struct{ Data []byte }
		f.call("browsingContext.captureScreenshot", object{"context": f.tab, "origin": "document"}, &png)
		f.check(os.WriteFile(filepath.Join(dir, name+".png"), png.Data, 0o600))
	}
}

func (f *firefox) Choose(selector string, paths []string) {
	node := f.evaluate(fmt.Sprintf("document.querySelector(%q)", selector))
	f.call("input.setFiles", object{"context": f.tab, "element": object{"sharedId": node["sharedId"]}, "files": paths}, nil)
}

// Drop makes the event itself, since BiDi cannot drag from the desktop.
func (f *firefox) Drop(paths []string) {
	f.Eval(`document.body.append(Object.assign(document.createElement("input"), {id: "desktop", type: "file", multiple: true}))`)
	f.Choose("#desktop", paths)
	f.Eval(`(() => {
		const desktop = document.querySelector("#desktop"), dataTransfer = new DataTransfer();
		for (const file of desktop.files) dataTransfer.items.add(file);
		desktop.remove();
		document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
	})()`)
}
