import java.io.IOException;
import java.io.PrintWriter;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** `Shop PORT FOLDER` serves a page of orders from Tomcat, on loopback. */
public final class Shop extends HttpServlet {
    static Map<String, Integer> findOrders(int count) {
        Random prices = new Random(count);
        Map<String, Integer> orders = new TreeMap<>();
        for (int i = 0; i < count; i++) {
            orders.put("Item " + i, prices.nextInt(10_000));
        }
        return orders;
    }

    static void render(Map<String, Integer> orders, PrintWriter page) {
        for (Map.Entry<String, Integer> order : orders.entrySet()) {
            page.write(String.format("<tr><td>%s</td><td>%d</td></tr>", order.getKey(), order.getValue()));
        }
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        response.setContentType("text/html;charset=UTF-8");
        render(findOrders(Integer.parseInt(request.getParameter("count"))), response.getWriter());
    }

    public static void main(String[] arguments) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(arguments[1]);
        tomcat.setPort(Integer.parseInt(arguments[0]));
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", arguments[1]);
        Tomcat.addServlet(context, "shop", new Shop());
        context.addServletMappingDecoded("/orders", "shop");
        tomcat.start();
        // With no port set for it, this listens for no shutdown command.
        tomcat.getServer().await();
    }
}
