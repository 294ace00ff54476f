package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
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
		if err := f.create(); err != nil {
			return nil, fmt.Errorf("saving the API key: %w", err)
		}
	}
	keys, err := manage.LoadAdminKey(path, "dev")
	if err != nil {
		return nil, fmt.Errorf("%w\nremove the file to have a new key made", err)
	}
	return keys, nil
}

// create does not write to what is there, as an empty file would keep its owner and mode, and a link may lead anywhere.
func (f devKeyFile) create() error {
	if err := os.Remove(string(f)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(string(f), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, manage.NewToken())
	return errors.Join(err, file.Close())
}

// exposed is no reason to refuse the key: some file systems show every file as open to all.
func (f devKeyFile) exposed() bool {
	info, err := os.Stat(string(f))
	return err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0
}

// advice leaves the key itself out, as the output may end up in a log.
func (f devKeyFile) advice(apiListen string) string {
	where := "http://" + apiListen
	if strings.HasSuffix(apiListen, ":0") {
		where = "the address in the log"
	} else if strings.HasPrefix(apiListen, ":") {
		where = "http://127.0.0.1" + apiListen
	}
	advice := printable(fmt.Sprintf("The API is at %s, with MCP under /mcp. An admin's key for it is in %s", where, f))
	if f.exposed() {
		advice += "\nwarning: that file is open to other users: remove it and start again, to have a private one made"
	}
	return advice
}
