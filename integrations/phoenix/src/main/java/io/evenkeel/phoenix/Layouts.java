package io.evenkeel.phoenix;

import static java.util.stream.Collectors.toList;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.phoenix.query.QueryConstants;
import org.apache.phoenix.schema.PColumn;
import org.apache.phoenix.schema.PName;
import org.apache.phoenix.schema.PTable;

/** Compares two definitions of one name. */
final class Layouts {
    private Layouts() {}

    /** Whether a row that was encoded for one means the same under the other. Adding and dropping columns keeps that. */
    static boolean agree(PTable before, PTable now) {
        if (before == now) {
            return true;
        }
        List<String> key = before.getPKColumns().stream().map(Layouts::describe).collect(toList());
        Map<List<?>, String> cells = cells(now);
        return key.equals(now.getPKColumns().stream()
                        .limit(key.size())
                        .map(Layouts::describe)
                        .collect(toList()))
                && cells(before).entrySet().stream().allMatch(cell -> cells.getOrDefault(cell.getKey(), cell.getValue())
                        .equals(cell.getValue()));
    }

    /** The table's own indexes that are new, or have been altered. A view also lists those that it inherits. */
    static List<PTable> changedIndexes(PTable before, PTable now) {
        Map<PName, Long> known = new HashMap<>();
        before.getIndexes().forEach(index -> known.put(index.getName(), index.getTimeStamp()));
        return now.getIndexes().stream()
                .filter(index -> !index.getName().getString().contains(QueryConstants.CHILD_VIEW_INDEX_NAME_SEPARATOR))
                .filter(index -> !Objects.equals(known.get(index.getName()), index.getTimeStamp()))
                .collect(toList());
    }

    private static Map<List<?>, String> cells(PTable table) {
        Map<List<?>, String> cells = new HashMap<>();
        for (PColumn column : table.getColumns()) {
            if (column.getFamilyName() != null) {
                cells.put(
                        List.of(column.getFamilyName().getString(), ByteBuffer.wrap(column.getColumnQualifierBytes())),
                        describe(column));
            }
        }
        return cells;
    }

    private static String describe(PColumn column) {
        return column.getName() + " " + column.getDataType() + " " + column.getSortOrder();
    }
}
