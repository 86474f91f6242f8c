package gdx;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.StringReader;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.neo4j.procedure.TerminationGuard;

/** Asks `graphdb-ext serve`. Its address and token come from the server's environment or gdx.conf alone. */
final class Service {
    private static final String URL = "GDX_SERVICE_URL";
    private static final String TOKEN = "GDX_SERVICE_TOKEN";
    private static final Path FILE = configurationFolder().resolve("gdx.conf");
    private static final Duration SIGN_OF_LIFE = Duration.ofSeconds(3);
    private static final Duration LONGEST = Duration.ofSeconds(60);
    private static final ObjectMapper JSON = new ObjectMapper();
    // Neither a proxy nor a redirect may take the token elsewhere.
    private static final HttpClient CLIENT = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .followRedirects(HttpClient.Redirect.NEVER)
            .connectTimeout(SIGN_OF_LIFE)
            .executor(Runnable::run) // collecting bytes is quicker than waking another thread for it
            .build();

    private final String url = setting(URL, "https?://[\\w.:\\[\\]-]+/?", "an address such as http://127.0.0.1:7475");
    private final String token = setting(TOKEN, "[\\w.~+/=-]{16,500}", "the service's token");

    /** Returns the answer. One that only lacks a node is returned too, and has no `rows`. */
    @SuppressWarnings("unchecked")
    Map<String, Object> ask(String route, Map<String, Object> question, TerminationGuard guard) {
        HttpResponse<byte[]> response = null;
        try {
            response = send(
                    HttpRequest.newBuilder(URI.create(url).resolve(route))
                            .timeout(LONGEST)
                            .header("Authorization", "Bearer " + token)
                            .header("Content-Type", "application/json")
                            .POST(HttpRequest.BodyPublishers.ofByteArray(JSON.writeValueAsBytes(question)))
                            .build(),
                    guard);
            Map<String, Object> answer = JSON.readValue(response.body(), Map.class);
            if (answer != null && answer.containsKey("asked")) {
                return answer;
            }
            if (answer != null && response.statusCode() != 401 && answer.get("detail") instanceof String detail) {
                throw new Refusal(detail);
            }
        } catch (IOException notJson) {
            // The status says what is wrong.
        }
        throw new Refusal(switch (response == null ? 0 : response.statusCode()) {
            case 400 -> "The service does not go by the name in " + url + ". Start it with that name as --allow-host.";
            case 401 -> "The service rejects the token. Give " + TOKEN + " in " + source(TOKEN) + " the service's own.";
            case 413 -> "The question is too large for the service. Ask about fewer nodes at a time.";
            default -> "What answers at " + url + " is failing, or is not `graphdb-ext serve`. See its log, and check "
                    + URL + " in " + source(URL) + ".";
        });
    }

    private HttpResponse<byte[]> send(HttpRequest request, TerminationGuard guard) {
        // The service may have just closed an idle connection. Questions only read, so a second try is safe.
        for (int tries = 2; ; tries--) {
            Future<HttpResponse<byte[]>> answer = CLIENT.sendAsync(request, HttpResponse.BodyHandlers.ofByteArray());
            try {
                return awaited(answer, guard);
            } catch (ExecutionException | IOException | IllegalArgumentException failure) {
                boolean slow = failure.getCause() instanceof java.net.http.HttpTimeoutException;
                if (slow && !(failure.getCause() instanceof java.net.http.HttpConnectTimeoutException)) {
                    throw new Refusal("The service took over " + LONGEST.toSeconds() + " s. Ask for less.");
                }
                if (tries == 1 || slow || !(failure instanceof ExecutionException)) {
                    throw new Refusal("The service at " + url + " does not answer. Start it with `graphdb-ext serve "
                            + "JOB.toml`, or correct " + URL + " in " + source(URL) + ".");
                }
            } catch (InterruptedException stopped) {
                Thread.currentThread().interrupt();
                throw new Refusal("The server interrupted the question. Ask it again.");
            } finally {
                answer.cancel(true);
            }
        }
    }

    /** Waits while the service shows signs of life, so that a frozen one is told from a long answer. */
    private <T> T awaited(Future<T> answer, TerminationGuard guard)
            throws ExecutionException, IOException, InterruptedException {
        while (true) {
            try {
                return answer.get(1, TimeUnit.SECONDS);
            } catch (TimeoutException notYet) {
                guard.check();
                HttpRequest.Builder health = HttpRequest.newBuilder(URI.create(url).resolve("/health"));
                CLIENT.send(health.timeout(SIGN_OF_LIFE).build(), HttpResponse.BodyHandlers.discarding());
            }
        }
    }

    /** Reads a setting at each call, so that a change of the file needs no restart. Errors never quote it. */
    private static String setting(String name, String form, String meaning) {
        String value = System.getenv().getOrDefault(name, "");
        if (value.isEmpty()) {
            Properties lines = new Properties();
            try {
                lines.load(new StringReader(Files.readString(FILE).replace("\uFEFF", "")));
            } catch (IOException | IllegalArgumentException unreadable) {
                throw new Refusal("No service is set up: the server cannot read " + FILE + ". Start `graphdb-ext serve "
                        + "JOB.toml`, and copy the gdx.conf that it writes to that place.");
            }
            value = lines.getProperty(name, "").strip().replaceAll("^[\"']|[\"']$", "");
        }
        if (!value.matches(form)) {
            throw new Refusal(name + " in " + source(name) + " is missing or malformed. Set it to " + meaning + ".");
        }
        return value;
    }

    private static String source(String name) {
        return System.getenv().getOrDefault(name, "").isEmpty() ? FILE.toString() : "the server's environment";
    }

    /** Returns the folder of neo4j.conf. The public API has no call for it, but Neo4j's launcher names it. */
    private static Path configurationFolder() {
        Matcher named = Pattern.compile("--config-dir=(.+?)(?= --|$)").matcher(System.getProperty("sun.java.command", ""));
        return Path.of(named.find() ? named.group(1) : System.getenv().getOrDefault("NEO4J_CONF", "conf")).toAbsolutePath();
    }
}
