package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/eep-stream/eep-stream/internal/manage"
)

// devKeyFile is the key that `dev --api` keeps in its data folder. It is the same after a restart, so that
// an agent's settings stay valid.
type devKeyFile string

func devKeyIn(dataDir string) devKeyFile { return devKeyFile(filepath.Join(dataDir, "api-key")) }

// load makes the key if there is none. The folder must be locked.
func (f devKeyFile) load() (manage.Keys, error) {
	path := string(f)
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		if err := os.WriteFile(path, []byte(manage.NewToken()+"\n"), 0o600); err != nil {
			return nil, fmt.Errorf("saving the API key: %w", err)
		}
	}
	keys, err := manage.LoadAdminKey(path, "dev")
	if err != nil {
		return nil, fmt.Errorf("%w\nremove the file to have a new key made", err)
	}
	return keys, nil
}

// advice leaves the key itself out, as the output may end up in a log.
func (f devKeyFile) advice(apiListen string) string {
	where := "http://" + apiListen
	if strings.HasSuffix(apiListen, ":0") {
		where = "the address in the log"
	} else if strings.HasPrefix(apiListen, ":") {
		where = "http://127.0.0.1" + apiListen
	}
	return printable(fmt.Sprintf("The API is at %s, with MCP under /mcp. An admin's key for it is in %s", where, f))
}
