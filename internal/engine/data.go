package engine

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	schema "go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/enginedir"
)

// dataFormat rises with any change that an older engine could not read, a change of Temporal's SQLite schema included.
const dataFormat = 1

func schemaVersion() string { return schema.Version + "/" + schema.VisibilityVersion }

func database(folder enginedir.Dir) *config.SQL {
	file := url.URL{Path: filepath.ToSlash(folder.Path("data", "temporal.db"))} // Temporal puts the name into a URL as it is
	return &config.SQL{
		PluginName: sqlite.PluginName, DatabaseName: file.EscapedPath(),
		// A power cut can lose the last commits but not damage the file, and the journal has all that matters.
		ConnectAttributes: map[string]string{"mode": "rwc", "journal_mode": "wal", "synchronous": "normal"},
	}
}

// prepareData makes the data folder fit to use. Temporal neither migrates nor checks its SQLite schema, and every run
// can go on from its journal, so data that cannot be used is set aside whole, and never altered.
func prepareData(ctx context.Context, folder enginedir.Dir) (id, notice string, err error) {
	mark := folder.Mark()
	var problem string
	switch _, missing := os.Stat(folder.Path("data")); {
	case errors.Is(missing, os.ErrNotExist):
	case mark.ID == "":
		problem = "is damaged or incomplete"
	case mark.Format > dataFormat:
		return "", "", fmt.Errorf("the data in %s has format %d, from a newer Belay, and was left untouched; upgrade Belay", folder, mark.Format)
	case mark.Format < dataFormat || mark.Schema != schemaVersion():
		problem = "is from another version of Belay"
	case !intact(ctx, database(folder).DatabaseName):
		problem = "is damaged"
	default:
		return mark.ID, "", nil
	}
	if problem != "" {
		aside := folder.Path("data." + time.Now().UTC().Format("20060102T150405.000"))
		if err := os.Rename(folder.Path("data"), aside); err != nil {
			return "", "", err
		}
		notice = fmt.Sprintf("The engine's data %s, and was moved to %s. Open runs go on from their journals in the cluster.", problem, aside)
	}
	mark = enginedir.DataMark{Format: dataFormat, Schema: schemaVersion(), ID: "engine-" + rand.Text()}
	if err := createData(folder, mark); err != nil {
		return "", "", errors.Join(fmt.Errorf("creating the engine's database: %w", err), os.RemoveAll(folder.Path("data")))
	}
	return mark.ID, notice, nil
}

func intact(ctx context.Context, path string) bool {
	db, err := sql.Open("sqlite", "file:"+path+"?mode=rw")
	if err != nil {
		return false
	}
	defer db.Close()
	var verdict string
	var namespaces int
	return db.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict) == nil && verdict == "ok" &&
		db.QueryRowContext(ctx, "SELECT count(*) FROM namespaces").Scan(&namespaces) == nil && namespaces > 0
}

func createData(folder enginedir.Dir, mark enginedir.DataMark) error {
	if err := os.MkdirAll(folder.Path("data"), 0o700); err != nil {
		return err
	}
	attributes := map[string]enums.IndexedValueType{}
	for _, name := range run.Attributes() {
		attributes[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
	}
	namespace, err := schema.NewNamespaceConfig(clusterName, enginedir.Namespace, false, attributes)
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(7 * 24 * time.Hour)
	if err := schema.SetupSchema(database(folder)); err != nil {
		return err
	}
	if err := schema.CreateNamespaces(database(folder), namespace); err != nil {
		return err
	}
	data, err := json.Marshal(mark)
	if err != nil {
		return err
	}
	return folder.Write(filepath.Join("data", "format.json"), data)
}
