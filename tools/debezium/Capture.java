import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.Header;
import io.debezium.engine.format.Json;
import java.io.IOException;
import java.io.Reader;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Properties;

/**
 * Runs Debezium's embedded engine, and writes its events as walcap's lines.
 *
 * <p>Usage: Capture PROPERTIES OUTPUT END. END is a number of events, or the topic of the last one.
 * The seconds from the first event to the last go to OUTPUT.seconds.
 */
public final class Capture implements DebeziumEngine.ChangeConsumer<ChangeEvent<String, String>> {
    private final Path path;
    private final Writer output;
    private final String lastTopic;
    private long remaining;
    private long firstAt;

    private Capture(Path path, String end) throws IOException {
        this.path = path;
        output = Files.newBufferedWriter(path);
        lastTopic = end;
        remaining = end.matches("\\d+") ? Long.parseLong(end) : Long.MAX_VALUE;
    }

    private void write(ChangeEvent<String, String> event) throws IOException {
        output.append("{\"topic\":\"").append(event.destination());
        output.append("\",\"key\":").append(event.key());
        output.append(",\"value\":").append(event.value());
        for (Header<String> header : event.<String>headers()) {
            if (!header.getKey().startsWith("__debezium.context.")) {
                output.append(",\"headers\":{\"").append(header.getKey()).append("\":");
                output.append(header.getValue()).append('}');
            }
        }
        output.append("}\n");
    }

    @Override
    public void handleBatch(
            List<ChangeEvent<String, String>> events,
            DebeziumEngine.RecordCommitter<ChangeEvent<String, String>> committer)
            throws InterruptedException {
        if (firstAt == 0 && !events.isEmpty()) {
            firstAt = System.nanoTime();
        }
        try {
            for (ChangeEvent<String, String> event : events) {
                write(event);
                if (--remaining == 0 || lastTopic.equals(event.destination())) {
                    output.close();
                    double seconds = (System.nanoTime() - firstAt) / 1e9;
                    Files.writeString(Path.of(path + ".seconds"), seconds + "\n");
                    Runtime.getRuntime().halt(0);
                }
            }
            output.flush();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        if (!events.isEmpty()) {
            committer.markProcessed(events.get(events.size() - 1));
        }
        committer.markBatchFinished();
    }

    private static void ended(boolean success, String message, Throwable error) {
        System.err.println("the engine ended early: " + message);
        if (error != null) {
            error.printStackTrace();
        }
        Runtime.getRuntime().halt(1);
    }

    public static void main(String[] arguments) throws IOException {
        Properties properties = new Properties();
        try (Reader reader = Files.newBufferedReader(Path.of(arguments[0]))) {
            properties.load(reader);
        }
        Capture capture = new Capture(Path.of(arguments[1]), arguments[2]);
        DebeziumEngine.create(Json.class, Json.class, Json.class)
                .using(properties)
                .using((DebeziumEngine.CompletionCallback) Capture::ended)
                .notifying(capture)
                .build()
                .run();
    }
}
