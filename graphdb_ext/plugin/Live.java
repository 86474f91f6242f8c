package gdx;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.neo4j.graphdb.Node;
import org.neo4j.graphdb.Transaction;
import org.neo4j.procedure.*;

/** The procedures that ask the service, and find the nodes of its answer in the caller's transaction. */
public class Live {
    @Context public Transaction tx;
    @Context public TerminationGuard guard;

    public static class Member {
        @Description("The member.") public Node node;
        @Description("Its key.") public Object key;
        @Description("Its caption, if it has one.") public String caption;
        @Description("How firmly it belongs.") public Double score;
        @Description("The share of the cluster's weight that leaves it.") public Double conductance;
    }

    public static class Compared {
        @Description("One of the others.") public Node node;
        @Description("Its key.") public Object key;
        @Description("Its caption, if it has one.") public String caption;
        @Description("The hitting distance; infinite across components, null if the run did not have the node.")
        public Double distance;
        @Description("The chance that a walk from `node` reaches it before it returns.") public Double probability;
        @Description("The mean number of steps there and back.") public Double commute_time;
        @Description("From about 0, no closer than chance, to 1.") public Double relatedness;
    }

    @Procedure(name = "gdx.grow", mode = Mode.READ)
    @Description("The cluster around some seeds, grown now by `graphdb-ext serve`, by falling score.")
    public Stream<Member> grow(
            @Name(value = "name", description = "The name of a step of the served job.") String name,
            @Name(value = "seeds", description = "A key or a node, or a list of them.") Object seeds,
            @Name(value = "size", defaultValue = "-1", description = "Roughly how many nodes; by default as in the job.")
                    Long size) {
        List<?> given = listed(seeds);
        Map<String, Object> question = new HashMap<>(Map.of("seeds", sendable(given)));
        question.put("name", name);
        question.put("size", size == null || size == -1 ? null : size);
        Map<String, Object> answer = new Service().ask("/api/grow", question, guard);
        return rows(name, given, given.size(), answer).filter(row -> row.containsKey("score")).map(row -> {
            Member member = new Member();
            member.node = (Node) row.get("node");
            member.key = row.get("key");
            member.caption = (String) row.get("caption");
            member.score = number(row, "score");
            member.conductance = number(answer, "conductance");
            return member;
        });
    }

    @Procedure(name = "gdx.distances", mode = Mode.READ)
    @Description("The hitting distance from a node to each of some others, from `graphdb-ext serve`.")
    public Stream<Compared> distances(
            @Name(value = "name", description = "The name of a hitting step of the served job.") String name,
            @Name(value = "node", description = "The node's key, or the node itself.") Object node,
            @Name(value = "others", description = "A key or a node, or a list of them.") Object others) {
        List<Object> given = new ArrayList<>(Collections.singletonList(node));
        given.addAll(listed(others));
        List<Object> sent = sendable(given);
        Map<String, Object> question = new HashMap<>(Map.of("node", sent.get(0), "others", sent.subList(1, sent.size())));
        question.put("name", name);
        return rows(name, given, 1, new Service().ask("/api/distances", question, guard)).map(row -> {
            Compared other = new Compared();
            other.node = (Node) row.get("node");
            other.key = row.get("key");
            other.caption = (String) row.get("caption");
            other.distance = number(row, "distance");
            other.probability = number(row, "probability");
            other.commute_time = number(row, "commute_time");
            other.relatedness = number(row, "relatedness");
            return other;
        });
    }

    /**
     * Returns the rows whose nodes the caller can see; one whose key has changed keeps none of its values. The first
     * `needed` of `given`, and each key among them, must be seen. A hidden node is refused like one that is missing.
     */
    @SuppressWarnings("unchecked")
    private Stream<Map<String, Object>> rows(String name, List<?> given, int needed, Map<String, Object> answer) {
        List<Map<String, Object>> nodes = new ArrayList<>((List<Map<String, Object>>) answer.get("asked"));
        int first = nodes.size();
        nodes.addAll((List<Map<String, Object>>) answer.getOrDefault("rows", List.of()));
        Map<Integer, Map<String, Object>> seen = new HashMap<>();
        Map<String, Object> identities = Map.of("ids", column(nodes, "id"), "keys", column(nodes, "key"));
        Templates.run(tx, (List<Map<String, String>>) answer.get("scopes"), Procedures.VISIBLE, identities)
                .forEach(found -> {
                    int at = ((Long) found.get("at")).intValue();
                    seen.put(at, (Boolean) found.get("same") ? nodes.get(at) : new HashMap<>());
                    seen.get(at).putAll(found);
                });
        for (int at = 0; at < given.size(); at++) {
            boolean isNode = given.get(at) instanceof Node;
            if ((at < needed || !isNode) && !(seen.containsKey(at) && (Boolean) seen.get(at).get("same"))) {
                throw new Refusal(isNode
                        ? "That node is not in the graph of `" + name + "`. If it is new, commit it; distances also need "
                                + "a new run of the job."
                        : "No node of `" + name + "` has the key `" + given.get(at) + "`. With several labels, write "
                                + "`Label:key`; distances know a new node after the job's next run.");
            }
        }
        return IntStream.range(first, nodes.size()).filter(seen::containsKey).mapToObj(seen::get);
    }

    private static List<Object> column(List<Map<String, Object>> rows, String name) {
        return rows.stream().map(row -> row.get(name)).toList();
    }

    private static List<?> listed(Object given) {
        Object value = Templates.cell(Collections.singletonMap("", given), "");
        return value instanceof List<?> list ? list : Collections.singletonList(value);
    }

    private static List<Object> sendable(List<?> given) {
        return given.stream().<Object>map(one -> {
            if (one instanceof Node node) {
                return Map.of("id", node.getElementId());
            }
            // Dashboards send whole numbers as floats, which are exact only below 2^53.
            if (one instanceof Double number && number % 1 == 0 && Math.abs(number) < 0x1p53) {
                return number.longValue();
            }
            if (one instanceof String || one instanceof Long || one instanceof Integer) {
                return one;
            }
            throw new Refusal("`" + one + "` is neither a key nor a node. Give text, a whole number or a node.");
        }).toList();
    }

    /** JSON has infinity only as text. */
    private static Double number(Map<String, Object> row, String column) {
        Object value = row.get(column);
        return value == null ? null : value instanceof Number n ? (Double) n.doubleValue() : Double.valueOf((String) value);
    }
}
