package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// right is one operation on one resource, named as in docs/acls.md.
type right struct{ resource, name, operation string }

// documentedRights reads columns of the table in docs/acls.md, so that the page cannot drift from what works.
func (d *deployment) documentedRights(columns ...string) (rights []right) {
	d.t.Helper()
	page, err := os.ReadFile("../docs/acls.md")
	must(d.t, err)
	var heading []string
	for line := range strings.Lines(string(page)) {
		cells := strings.Split(strings.Trim(line, "|\n"), "|")
		if !strings.HasPrefix(line, "| ") {
			continue
		}
		for i, cell := range cells {
			cells[i] = strings.Trim(cell, " `")
		}
		if heading == nil {
			heading = cells
			continue
		}
		for _, column := range columns {
			if !slices.Contains(heading, column) {
				d.t.Fatalf("docs/acls.md has no column %q", column)
			}
			for operation := range strings.FieldsSeq(strings.ReplaceAll(cells[slices.Index(heading, column)], ",", " ")) {
				rights = append(rights, right{cells[0], cells[1], operation})
			}
		}
	}
	return rights
}

// ownName turns a default name into this deployment's.
func (d *deployment) ownName(name string) string {
	return strings.NewReplacer("eep-stream", d.group, "eep.", d.prefix).Replace(name)
}

// grant gives the user the rights, and waits until the broker has them.
func (d *deployment) grant(user string, rights []right) {
	d.t.Helper()
	for _, r := range rights {
		operation, err := kmsg.ParseACLOperation(r.operation)
		must(d.t, err)
		acl := kadm.NewACLs().Allow("User:" + user).AllowHosts("*").Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
		switch r.resource {
		case "topic":
			acl.Topics(d.ownName(r.name))
		case "group":
			acl.Groups(d.ownName(r.name))
		case "transactional-id":
			acl.TransactionalIDs(d.ownName(r.name))
		default:
			d.t.Fatalf("docs/acls.md names the unknown resource %q", r.resource)
		}
		created, err := d.admin.CreateACLs(d.context(), acl)
		must(d.t, err)
		must(d.t, created[0].Err)
		await(d.t, func() error {
			described, err := d.admin.DescribeACLs(d.t.Context(), acl)
			if err == nil && len(described[0].Described) == 0 {
				err = fmt.Errorf("the broker does not know %v yet", r)
			}
			return err
		})
	}
}
